"""Schedules from Python: setting, explaining and tuning."""

import inspect
import json
import signal

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.next import neighbor_sum

from mesh import C2E, E2C, C2EDim, Cell, CellKField, E2CDim, K, field, offsets, random, unset
from stencil_mlir import CompileError
from stencil_mlir.gt4py import cpu, explain, make_backend, tune


@gtx.field_operator
def smoothed(a: CellKField) -> CellKField:
    flux = neighbor_sum(a(E2C), axis=E2CDim)
    return a + neighbor_sum(flux(C2E), axis=C2EDim)


FLUX_LINE = inspect.getsourcelines(smoothed.definition)[1] + 2


def explained(backend):
    a, out = field(cpu, [Cell, K], random(0, 4, 5)), unset(cpu, [Cell, K], 4, 5)
    before = out.asnumpy().copy()
    text = explain(smoothed.with_backend(backend), a, out=out, offset_provider=offsets(cpu))
    np.testing.assert_array_equal(out.asnumpy(), before)
    return text


@pytest.mark.parametrize(("how", "verb", "kernels"), [("tile", "tiled", 1), ("materialize", "materialized", 2)])
def test_a_source_line_can_be_placed(how, verb, kernels):
    text = explained(make_backend(pass_options=f"fusion=inline place=test_schedules.py:{FLUX_LINE}:{how}"))
    assert any(f"test_schedules.py:{FLUX_LINE}:" in line and f"{verb}, as asked" in line for line in text.splitlines())
    assert text.count("bytes a point") == kernels


def test_a_schedule_applies_to_the_program_that_it_names():
    assert "kernel 1" in explained(make_backend(fusion="inline", schedules={"smoothed": "fusion=materialize"}))
    assert "kernel 1" not in explained(make_backend(fusion="inline", schedules={"other": "fusion=materialize"}))
    with pytest.raises(CompileError, match="`Level`, which is no dimension"):
        explained(make_backend(schedules={"smoothed": "order=Level"}))


def test_tuning_saves_a_schedule_and_leaves_the_fields(tmp_path):
    values, file = random(0, 4, 5), tmp_path / "schedules.json"
    a = field(cpu, [Cell, K], values)
    backend = make_backend(schedules={"smoothed": "prefetch=3"})
    tuned = tune(smoothed.with_backend(backend), file, a, out=a, offset_provider=offsets(cpu))
    np.testing.assert_array_equal(a.asnumpy(), values)
    assert tuned.schedule.startswith("prefetch=3") and len(tuned.trials) > 5
    assert json.loads(file.read_text()) == {"version": 1, "programs": {"smoothed": {"cpu": tuned.schedule}}}

    file.write_text(json.dumps({"version": 1, "programs": {"smoothed": {"cpu": "fusion=none"}}}))
    assert "nothing is to be fused" in explained(make_backend(schedules=file))


def test_ctrl_c_stops_tuning_and_leaves_the_fields(tmp_path):
    values, file = random(0, 4, 5), tmp_path / "schedules.json"
    a, program, tables = field(cpu, [Cell, K], values), smoothed.with_backend(cpu), offsets(cpu)

    def interrupt_the_search(_, frame):
        if frame.f_code.co_name in ("tune", "restore") and not np.array_equal(a.asnumpy(), values):
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    previous = signal.signal(signal.SIGALRM, interrupt_the_search)
    signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
    try:
        with pytest.raises(KeyboardInterrupt):
            tune(program, file, a, out=a, offset_provider=tables)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    np.testing.assert_array_equal(a.asnumpy(), values)
    assert not file.exists()


def test_bad_requests_are_refused(tmp_path):
    with pytest.raises(ValueError, match="missing.json"):
        make_backend(schedules=tmp_path / "missing.json")
    with pytest.raises(ValueError, match="one of our compiling backends"):
        explained(None)
