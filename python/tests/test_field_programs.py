"""`stencil_mlir.program`: loops, reductions and periodic boundaries around GT4Py's field operators."""

from types import SimpleNamespace

import gt4py.next as gtx
import numpy as np
import pytest
from gt4py.next import neighbor_sum

import mesh
import stencil_mlir
from mesh import C2E, E2C, C2EDim, Cell, CellField, E2CDim, Edge, EdgeField, I, IKField, K
from stencil_mlir import ArgumentError, CompileError, periodic, program

VALUES = np.random.default_rng(0).normal(size=(9, 5))
TABLES = {"C2E": mesh.connectivity(None, C2E, mesh.c2e), "E2C": mesh.connectivity(None, E2C, mesh.e2c)}


def field(values=VALUES):
    return gtx.as_field(gtx.domain({I: (-2, 7), K: (0, 5)}), values)


@gtx.field_operator
def gather(x: CellField) -> EdgeField:
    return neighbor_sum(x(E2C), axis=E2CDim)


@gtx.field_operator
def scatter(flux: EdgeField, x: CellField, weight: float) -> CellField:
    return weight * x + neighbor_sum(flux(C2E), axis=C2EDim)


@gtx.scan_operator(axis=K, forward=True, init=0.0)
def running_sum(total: float, x: float) -> float:
    return total + x


@gtx.field_operator
def upwind(x: IKField, courant: float) -> tuple[IKField, IKField]:
    return x - courant * (x - x(I - 1)), running_sum(x)


@program
def solve(b, most):
    x, r, p = np.zeros_like(b), b, b
    norm = np.sum(r * r)
    for step in range(most):
        if norm < 1e-26:
            return x, gather(x), step
        image = scatter(gather(p), p, weight=1)
        alpha = norm / np.sum(p * image)
        x += alpha * p
        r -= alpha * image
        last, norm = norm, np.sum(r * r)
        p = r + norm / last * p
    return x, gather(x), -1


def test_conjugate_gradients_on_a_mesh(target):
    incidence = (mesh.e2c[:, :, None] == np.arange(4)).sum(axis=1)
    b = gtx.as_field([Cell], VALUES[0, :4])
    targets = "gpu_staged" if target == "gpu" else target, "interpreter"
    (x, flux, steps), (interpreted, *_) = (solve.with_options(target=t)(b, 9, offset_provider=TABLES) for t in targets)
    expected = np.linalg.solve(np.eye(4) + incidence.T @ incidence, b.asnumpy())
    np.testing.assert_allclose(x.asnumpy(), expected, 1e-13)
    np.testing.assert_allclose(flux.asnumpy(), incidence @ expected, 1e-12)
    assert steps == 4 and flux.domain == gtx.domain({Edge: 9}) and (x.asnumpy() == interpreted.asnumpy()).all()
    assert solve(b, 2, offset_provider=TABLES)[2] == -1


@program
def advect(x, courant, steps):
    below = x
    for _ in range(steps):
        x, below = upwind(periodic(x, I), courant)
    return x, np.max(below)


def test_periodic_steps_in_place():
    for steps in 0, 1, 4:
        x, peak, expected, below = field(), np.zeros(()), VALUES, VALUES
        advect(x, 0.25, steps, out=(x, peak))
        for _ in range(steps):
            expected, below = expected - 0.25 * (expected - np.roll(expected, 1, 0)), np.cumsum(expected, 1)
        assert (x.asnumpy() == expected).all() and peak == below.max()


def test_masks_branches_and_broadcasts():
    @program
    def limit(x, weight, bound):
        assert bound != 0, "needs a bound"
        if bound > 0:
            while np.any(abs(x) > bound):  # With a negative bound, this would never end.
                x = np.where(abs(x) > bound, x / 2, x)
        else:
            x = -x * weight
        return x, np.sum(x < 0), np.all(x < 1), np.min(x)

    weight, halved = gtx.as_field([K], VALUES[0]), VALUES
    while (abs(halved) > 0.3).any():
        halved = np.where(abs(halved) > 0.3, halved / 2, halved)
    for bound, expected in (0.3, halved), (-1.0, -VALUES * VALUES[0]):
        x, *numbers = limit(field(), weight, bound)
        assert x.domain == field().domain and (x.asnumpy() == expected).all()
        assert numbers == [(expected < 0).sum(), (expected < 1).all(), expected.min()]
    with pytest.raises(ArgumentError, match="needs a bound"):
        limit(field(), weight, 0.0)


def test_a_recording():
    def step(state):
        state.x, state.peak = advect(state.x, state.courant, 2)

    states, recorded = [SimpleNamespace(x=advect(field(), 0.5, 2)[0]) for _ in range(2)], stencil_mlir.record(step)
    for courant in 0.25, 0.5, 0.125:
        for function, state in zip([step, recorded], states):
            state.courant = courant
            function(state)
        assert (states[0].x.asnumpy() == states[1].x.asnumpy()).all() and states[0].peak == states[1].peak
    assert recorded.times_recorded == 1


def test_refusals():
    def on_a_field(x):
        return x if x > 0 else -x

    def other_dimensions(x):
        return gather(x)

    def number_then_field(x):
        total = 0.0
        for _ in range(3):
            total = total + x
        return total

    def beyond_the_range(x):
        return upwind(x, 0.5)

    cases = [
        (on_a_field, CompileError, r"`x` is a field of float64 over \(I, K\), where a number is needed; reduce it"),
        (other_dimensions, CompileError, r"where the operator takes a field of float64 over \(Cell\)"),
        (number_then_field, CompileError, "zeros_like"),
        (beyond_the_range, ArgumentError, "`x` is too small along I"),
    ]
    for function, error, message in cases:
        with pytest.raises(error, match=message):
            program(function)(field(), offset_provider=TABLES)
    with pytest.raises(ArgumentError, match="must be GT4Py's field, not a ndarray"):
        advect(VALUES, 0.5, 1)
