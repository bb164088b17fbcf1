"""Recorded steps as libraries, called from C through ctypes and from Fortran."""

import ctypes
import datetime
import json
import math
import shutil
import subprocess
import types
import zipfile

import numpy as np
import pytest
from library_helpers import FAILED, REFUSED, Library, field
from record_helpers import axpy

import stencil_mlir
from stencil_mlir import RecordError


def exchange(array, weight):
    array[-1] = weight * array[0]


class Model:
    """It has a first step, a cached factor, a flag that alternates, buffers that swap, a view and a reduction."""

    def __init__(self, rows, levels):
        arrays = np.random.default_rng(rows).uniform(-1, 1, (6, levels, rows)).transpose(0, 2, 1)
        self.base, self.factor, self.old, self.older, now, new = (np.asfortranarray(one) for one in arrays)
        self.state = types.SimpleNamespace(now=now, new=new, peak=0.0)
        self.rows, self.previous, self.is_even, self.count = rows - 1, None, False, 0
        self.weights = 0.5, 0.25
        self.length = datetime.timedelta(seconds=levels)

    def step(self, state, dt):
        if dt != self.previous:
            axpy(self.base, self.factor, 1 / dt, self.rows)
            self.previous = dt
        axpy(self.factor, self.old if self.is_even else self.older, dt / self.length.total_seconds(), self.rows)
        axpy(self.old, state.now, self.weights[0] ** self.count, state.now.shape[0])
        exchange(state.now, dt)
        largest = state.now[1 : self.rows].max()
        axpy(state.now, state.new, 0.1 / (1 + abs(largest)), self.rows)
        state.peak = np.maximum(state.peak, largest)
        state.now, state.new, self.old, self.older = state.new, state.now, self.older, self.old
        self.is_even, self.count = not self.is_even, self.count + 1
        self.weights = self.weights[1], self.weights[0]
        return {"largest": largest, "count": self.count}


def export(model):
    return stencil_mlir.record(model.step, host=[exchange]).export(model.state, 0.5)


def exchange_for_c(call, _):
    call, array = call.contents, call.contents.fields[0].array
    assert (call.name, call.field_count, call.number_count, call.fields[0].dim) == (b"exchange", 1, 1, b"I")
    rows, levels = array.axes[0][1], array.axes[1][1]
    exchange(
        np.ctypeslib.as_array(ctypes.cast(array.data, ctypes.POINTER(ctypes.c_double)), (levels, rows)).T,
        call.numbers[0],
    )
    return 0


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("export")


@pytest.fixture(scope="module")
def library(folder):
    exported = export(Model(4, 3))
    assert list(exported.arguments) == ["new", "now", "peak", "dt"]
    exported.save_constants(folder / "small.npz")
    return Library(exported, folder, "model")


@pytest.mark.parametrize("rows, levels", [(4, 3), (37, 11)])
def test_one_library_gives_pythons_bits_for_any_sizes(library, folder, rows, levels):
    model = Model(rows, levels)
    export(model).save_constants(folder / "constants.npz")
    now, new = model.state.now.copy("F"), model.state.new.copy("F")
    peak, largest, count = ctypes.c_double(), ctypes.c_double(), ctypes.c_int64()
    assert library.init(folder / "constants.npz", exchange_for_c) == 0, library.message
    for dt in 0.5, 0.5, 0.5, 0.25, 0.25, 0.75, 0.75:
        assert library.run(new, now, ctypes.byref(peak), dt, *map(ctypes.byref, (largest, count))) == 0, library.message
        now, new = new, now
        assert dict(largest=largest.value, count=count.value) == model.step(model.state, dt)
        assert (now == model.state.now).all() and (new == model.state.new).all() and peak.value == model.state.peak


def test_what_init_is_given_takes_the_place_of_the_files(library, folder):
    model = Model(4, 3)
    factor, now, new = (one.copy("F") for one in (model.factor, model.state.now, model.state.new))
    model.rows = 2
    assert library.init(folder / "small.npz", exchange_for_c, factor=field(factor), rows=ctypes.c_int64(2)) == 0
    assert library.run(new, now, ctypes.byref(ctypes.c_double()), 0.5, None, None) == 0
    model.step(model.state, 0.5)
    assert (factor == model.factor).all() and (new == model.state.now).all()


def test_a_refused_step_names_the_cause_and_writes_nothing(library, folder):
    factor, peak = np.ones((4, 3), order="F"), ctypes.byref(ctypes.c_double())
    assert library.init(folder / "small.npz", exchange_for_c, factor=field(factor)) == 0
    now = np.ones((4, 3), order="F")
    for new, dt, problem in [
        (np.ones((2, 3), order="F"), 0.5, "there `y` is the step's `new`"),
        (np.ones((4, 3)), 0.5, "stride"),
        (now, 0.5, "share memory"),
        (now.copy("F"), 0.0, "divides by zero"),
    ]:
        assert library.run(new, now, peak, dt, None, None) == REFUSED
        assert problem in library.message and "export.py:" in library.message
    assert (factor == 1).all() and (now == 1).all()


def test_a_failure_of_the_host_ends_the_step(library, folder):
    assert library.init(folder / "small.npz", lambda *_: 7) == 0
    arrays = (np.ones((4, 3), order="F") for _ in range(2))
    assert library.run(*arrays, ctypes.byref(ctypes.c_double()), 0.5, None, None) == FAILED
    assert "`exchange` has returned 7" in library.message


def test_init_refuses_what_is_missing_damaged_or_from_another_step(library, folder, tmp_path):
    good = (folder / "small.npz").read_bytes()
    stored = good.index(Model(4, 3).base[0, 0].tobytes())
    (tmp_path / "flipped.npz").write_bytes(good[:stored] + b"\1\2" + good[stored + 2 :])
    (tmp_path / "cut.npz").write_bytes(good[: len(good) // 2])
    np.savez(tmp_path / "plain.npz", base=np.ones(3))
    with zipfile.ZipFile(tmp_path / "newer.npz", "w") as archive:
        archive.writestr("constants.json", json.dumps(dict(version=2)))
    model = Model(4, 3)
    stencil_mlir.record(lambda a: axpy(model.base, a)).export(model.old).save_constants(tmp_path / "other.npz")
    for file, problem in [
        ("flipped", "`base`: Invalid checksum"),
        ("cut", "no file from `save_constants`"),
        ("plain", "no file from `save_constants`"),
        ("newer", "version 2"),
        ("other", "does something else"),
        ("absent", "absent.npz: No such file"),
    ]:
        assert library.init(tmp_path / f"{file}.npz", exchange_for_c) == REFUSED and problem in library.message
    assert library.init(None, exchange_for_c) == REFUSED and "there is no file of constants" in library.message
    assert library.init(folder / "small.npz") == REFUSED and "`host` is missing" in library.message
    assert (
        library.init(folder / "small.npz", exchange_for_c, bse=ctypes.c_int()) == REFUSED and "`bse`" in library.message
    )
    assert library.run(*[np.ones((4, 3))] * 2, None, 0.5, None, None) == REFUSED and "`init`" in library.message


def test_a_gpu_library_gives_pythons_bits(target, tmp_path):
    if target != "gpu":
        pytest.skip("this needs arrays on a device")
    import device

    model = Model(9, 4)
    exported = stencil_mlir.record(model.step, skip=[exchange]).export(model.state, 0.5)
    exported.save_constants(tmp_path / "constants.npz")
    now, new = (device.Array(array.copy("F")) for array in (model.state.now, model.state.new))
    library, peak = Library(exported, tmp_path, "on_gpu", "--target=gpu"), ctypes.c_double()
    assert library.init(tmp_path / "constants.npz") == 0, library.message
    step = stencil_mlir.record(model.step, skip=[exchange])
    for _ in range(8):
        fields = field(new.host), field(now.host)
        fields[0].data, fields[1].data = new.allocation.address.value, now.allocation.address.value
        assert library.run(*fields, ctypes.byref(peak), 0.5, None, None) == 0, library.message
        step(model.state, 0.5)
        now, new = new, now
        assert (now.get() == model.state.now).all() and peak.value == model.state.peak


def test_arithmetic_has_pythons_bits(tmp_path):
    def step(u, a, b, n):
        axpy(u, u)
        single = np.float32(a) * b + 0.1
        return (
            *(
                a + b,
                a - b,
                a * b,
                a / b,
                a // b,
                a % b,
                abs(a) ** b,
                -a,
                min(a, b),
                max(a, n),
                float(n // 3),
                float(n % -3),
            ),
            *(
                math.sqrt(abs(a)),
                math.exp(a),
                math.tanh(b),
                float(int(a)),
                n / 7,
                float(a < b),
                float(single),
                np.minimum(a, b),
            ),
        )

    u = np.ones((2, 2), order="F")
    library = Library(stencil_mlir.record(step).export(u, 1.5, 2.5, 3), tmp_path, "numbers")
    assert library.init() == 0, library.message
    rng, results = np.random.default_rng(3), (ctypes.c_double * 20)()
    for a, b in [(6.0, -3.0), (-0.0, 2.0), *rng.uniform(-9, 9, (200, 2)).tolist()]:
        n, pointers = int(rng.integers(-9, 9)), (ctypes.byref(results, 8 * number) for number in range(20))
        assert library.run(u.copy("F"), a, b, ctypes.c_int64(n), *pointers) == 0, library.message
        assert np.array(results).tobytes() == np.array(step(u.copy(), a, b, n), float).tobytes()


def test_a_way_that_was_not_exported_is_refused(tmp_path):
    def step(u, turns):
        for _ in range(turns):
            axpy(u[:, 1:3], u[:, :2])

    u = np.ones((2, 3), order="F")
    library = Library(stencil_mlir.record(step).export(u, 2), tmp_path, "turns")
    assert library.init() == 0 and library.run(u, ctypes.c_int64(2)) == 0 and u[0].tolist() == [4, 3, 1]
    assert library.run(u, ctypes.c_int64(3)) == REFUSED and "`turns` was 2" in library.message
    assert (
        library.run(np.ones((2, 4), order="F"), ctypes.c_int64(2)) == REFUSED and "had 3 positions" in library.message
    )


def advance_date(s):
    s.date += datetime.timedelta(hours=1)
    axpy(s.u, s.v, float(s.date.hour))


@pytest.mark.parametrize(
    "work, problem",
    [
        (lambda s: s.u.fill(0), "no Python and no NumPy"),
        (lambda s: axpy(s.u, s.v, s.u.sum()), "no Python and no NumPy"),
        (lambda s: axpy(np.ones((2, 2)), s.v), "cannot make an array"),
        (lambda s: axpy(s.u.T, s.v), "steps or other axes"),
        (advance_date, "changes `s.date`"),
        (lambda s: axpy(s.u, s.v, float(len(s.log))) or s.log.append(1), "cannot tell when"),
        (lambda s: axpy(s.u, s.v, s.log[0]) or s.log.reverse(), "has no lists"),
        (lambda s: axpy(s.u, s.v) or axpy(s.same, s.w) or vars(s).update(u=s.w, w=s.u), "cannot tell when"),
    ],
)
def test_what_a_library_cannot_hold_is_refused_at_its_line(work, problem):
    state = types.SimpleNamespace(u=np.ones((2, 2)), v=np.ones((2, 2)), date=datetime.datetime(2000, 1, 1))
    state.w, state.same, state.log = np.ones((2, 2)), state.u, [1.0, 2.0]
    before = dict(vars(state))
    with pytest.raises(RecordError, match=rf"export.py:\d+: error: .*{problem}"):
        stencil_mlir.record(work).export(state)
    assert all(vars(state)[name] is value for name, value in before.items()) and state.log == [1.0, 2.0]


def test_a_damaged_step_file_is_refused(tmp_path, capfd):
    export(Model(4, 3)).save(tmp_path / "good.step")
    good = (tmp_path / "good.step").read_text()
    for text, problem in [
        (good[:-9], "is no exported step"),
        (good.replace('"version": 1', '"version": 2'), "has version 2"),
        (good.replace('"program": 0', '"program": 9'), "is damaged"),
        (good.replace('"variable": 1,', '"variable": 99,'), "is damaged"),
    ]:
        (tmp_path / "bad.step").write_text(text)
        command = ["stencil-compile", str(tmp_path / "bad.step"), "-o", str(tmp_path / "libbad.a")]
        assert stencil_mlir._native.run_tool(command[0], command) == 2 and problem in capfd.readouterr().err
    assert not list(tmp_path.glob("*bad.[ahf]*"))


FORTRAN = """
module halo
  use, intrinsic :: iso_c_binding
  use stencil_mlir
contains
  subroutine exchange(request)
    type(stencil_host_call), intent(in) :: request
    print "(3i3)", request%fields(1)%shape
  end subroutine
end module

program main
  use halo
  use mo_small
  implicit none
  type(stencil_step) :: step
  real(c_double), allocatable, target :: base(:, :, :), u(:, :, :)
  real(c_double) :: total, largest
  integer(c_int64_t) :: nanoseconds
  integer :: status, nproma
  do nproma = 2, 8, 6
    allocate (base(nproma, 3, (nproma + 4) / nproma), source=2d0)
    allocate (u(nproma, 3, (nproma + 4) / nproma), source=1d0)
    total = 10
    nanoseconds = 0
    call stencil_set_blocks("I", nproma, 5)
    call small_init(step, host=exchange, base=base, status=status)
    if (status /= stencil_refused) error stop 1
    call small_init(step, host=exchange, base=base, rows=5, is_doubled=.true.)
    call small_run(step, u=u, total=total, nanoseconds=nanoseconds, dt=0.25d0, result=largest)
    call stencil_release(step)
    print "(4f6.2, i12)", total, largest, u(1, 3, size(u, 3)), u(nproma, 3, size(u, 3)), nanoseconds
    deallocate (base, u)
  end do
end program
"""


@pytest.mark.parametrize("compiler", ["gfortran", "flang-22"])
def test_fortran_passes_its_own_blocked_constants(compiler, tmp_path):
    if not shutil.which(compiler):
        pytest.skip(f"there is no {compiler}")
    base, settings = np.ones((2, 2)), types.SimpleNamespace(rows=2, is_doubled=True)

    def step(state, dt):
        axpy(base, state.u, 2 * dt if settings.is_doubled else dt, settings.rows)
        exchange(state.u, 1.0)
        state.total, state.nanoseconds = state.total + dt, state.nanoseconds + 3 * 10**9
        return state.u.max()

    state = types.SimpleNamespace(u=np.ones((2, 2)), total=0.0, nanoseconds=0)
    exported = stencil_mlir.record(step, host=[exchange]).export(state, 1.0)
    exported.build(tmp_path / "libsmall.a")
    (tmp_path / "main.f90").write_text(FORTRAN)
    sources = ["stencil_mlir.f90", "small.f90", "main.f90", "libsmall.a", "-lm", "-ldl", "-lpthread"]
    subprocess.run([compiler, *sources], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "a.out"], text=True).split() == [
        *["2", "3", "3", "10.25", "2.00", "2.00", "1.00", "3000000000"],
        *["8", "3", "1", "10.25", "2.00", "2.00", "1.00", "3000000000"],
    ]
    subprocess.run(["cc", "-std=c99", "-Wall", "-Werror", "-fsyntax-only", "small.h"], cwd=tmp_path, check=True)
