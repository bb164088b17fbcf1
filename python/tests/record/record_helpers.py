"""A small program and a small model, and the comparison of a recorded function with the plain one."""

import collections
import functools
import types

import numpy as np

import stencil_mlir

AXPY = """
stencil.dim @I horizontal  stencil.dim @K vertical
stencil.program @axpy(%x: !stencil.field<@I x @K, f64>, %y: !stencil.field<@I x @K, f64>, %a: f64 {default = 1.0},
    %rows: index {default = 2}) {
  %c0 = arith.constant 0 : index
  %top, %bottom = stencil.bounds %y[@K] : !stencil.field<@I x @K, f64>
  %xs = stencil.load %x : <@I x @K, f64>
  %ys = stencil.load %y : <@I x @K, f64>
  %new = stencil.apply (%i: @I, %k: @K) -> f64 {
    %one = stencil.access %xs[%i, %k] : <@I x @K, f64>
    %other = stencil.access %ys[%i, %k] : <@I x @K, f64>
    %term = arith.mulf %a, %one : f64
    %sum = arith.addf %term, %other : f64
    stencil.yield %sum : f64
  }
  stencil.store %new into %y [@I = %c0 to %rows, @K = %top to %bottom] : <@I x @K, f64>
}
"""
#: Adds `a * x` to the first `rows` rows of `y`.
axpy = stencil_mlir.compile(AXPY, cache=False)


def new_state(**more):
    u, v, w = np.random.default_rng(0).uniform(-1, 1, (3, 4, 3)).copy()
    return types.SimpleNamespace(u=u.copy(), v=v.copy(), w=w.copy(), dt=0.25, step=0, log=[], **more)


def contents(value):
    """Returns plain data that is equal for two values only if they hold the same types and bits."""
    if isinstance(value, np.ndarray | np.generic):
        return type(value).__name__, value.shape, value.tobytes()
    if isinstance(value, dict):
        return [(key, contents(item)) for key, item in value.items()]
    if isinstance(value, list | tuple | collections.deque):
        return type(value).__name__, [contents(item) for item in value]
    if hasattr(value, "ndarray"):
        return contents(value.asnumpy())
    if isinstance(value, types.FunctionType | functools.partial | type):
        return "callable"
    if hasattr(value, "__dict__") or hasattr(value, "__slots__"):
        slots = {name: getattr(value, name, None) for name in getattr(value, "__slots__", ())}
        return type(value).__name__, contents(getattr(value, "__dict__", {}) | slots)
    return repr(value)


def agrees(step, make=new_state, between=lambda state, number: None, calls=6, **options):
    """Checks that `step` does the same with and without recording, and returns the recorded function."""
    recorded, plain_state, state = stencil_mlir.record(step, **options), make(), make()
    for number in range(calls):
        between(plain_state, number)
        between(state, number)
        assert contents(recorded(state)) == contents(step(plain_state)), f"the result of call {number}"
        assert contents(state) == contents(plain_state), f"the state after call {number}"
    assert recorded.times_recorded > 0
    return recorded
