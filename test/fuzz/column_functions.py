"""Writes column functions at random, and compares their compiled and their plain-Python runs. See docs/testing.md.

Both must give equal numbers, or both must fail. Each function is called twice, with other sizes, integers and layouts.
"""

import argparse
import copy
import itertools
import random
import runpy
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import stencil_mlir

PRELUDE = """\
import math
from typing import Annotated
import numpy as np
from stencil_mlir import HalfLevels, Levels, column

real = np.{real}
TABLE, WEIGHTS = np.array([0.5, -1.0, 2.0, 4.0, -3.0], real), (0.25, 3.0, -1.5)
"""
PARAMETERS = 'a: Levels, b: Levels, z: HalfLevels, q: Annotated[np.ndarray, "K", "Bin"], m: Levels, s, c, p, x, flag'
RELATIONS = ["<", "<=", ">", ">=", "==", "!="]


class Writer:
    """Writes one module. In single precision, a float has one type on all paths, as only then do the bits agree."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.is_single, self.is_risky = self.random.random() < 0.3, self.random.random() < 0.25
        self.names = (f"v{number}" for number in itertools.count())
        self.lines = [PRELUDE.format(real="float32" if self.is_single else "float64")]
        self.helpers: list[str] = []
        #: The variables that are assigned, the counters among them, and the indices that are valid along K.
        self.floats, self.ints, self.counters, self.levels = (list[str]() for _ in range(4))
        self.arrays: list[str] = []
        self.is_main, self.loops, self.result = False, 0, list[Callable[[], str]]()

    def pick(self, *choices: Any) -> str:
        choice = self.random.choice(choices)
        return str(choice() if callable(choice) else choice)

    def settled(self, number: str) -> str:
        return f"real({number})" if self.is_single else f"({number})"

    def whole(self, number: str) -> str:
        return f"int({number})" if self.is_single else f"({number})"

    def index(self, length: str = "n") -> str:
        if self.levels and length == "n" and self.random.random() < 0.7:
            return self.pick(*self.levels, *self.levels, f"{self.levels[-1]} - 1", f"-1 - {self.levels[-1]}")
        any_index = [lambda: self.integer(1)] if self.is_risky else []
        clamped = lambda: f"min(max({self.integer(1)}, {self.pick(0, -1)}), {length} - 1)"
        return self.pick(0, -1, f"{length} - 1", lambda: f"{self.integer(1)} % {length}", clamped, *any_index)

    def element(self) -> str:
        if self.is_main and self.random.random() < 0.15:
            return f"q[{self.index()}{self.pick(', ', '][')}{self.index('q.shape[1]')}]"
        return f"{self.pick(*self.arrays)}[{self.index()}]"

    def integer(self, depth: int) -> str:
        leaves = [*self.ints, *self.counters, *self.levels, "n", self.random.randint(-2, 4)]
        if depth <= 0:
            return f"({self.pick(*leaves)})"
        one, number = (lambda: self.integer(depth - 1)), (lambda: self.number(depth - 1))
        divisor = lambda: one() if self.is_risky else self.pick(2, 3, -2, "n")
        return self.pick(
            one,
            lambda: f"({one()} {self.pick('+', '-', '+', '-', '*', '&', '^')} {one()})",
            lambda: f"({one()} {self.pick('+', '-')} 1)",
            lambda: f"(int({one()}) {self.pick('//', '%')} int({divisor()}))",
            lambda: self.whole(f"{self.pick('min', 'max')}({one()}, {one()})"),
            lambda: f"{self.pick('abs', '-', '~')}({one()})",
            lambda: self.whole(f"{one()} if {self.condition(depth - 1)} else {one()}"),
            lambda: f"{self.pick('int', 'round', 'math.floor', 'math.ceil')}(min(max(-3, {number()}), 6.0))",
            lambda: f"int({number()} % 5)" if self.is_risky else f"int({self.condition(depth - 1)})",
            lambda: f"m[{self.index()}]" if self.is_main else one(),
        )

    def number(self, depth: int) -> str:
        if depth <= 0:
            return self.pick(*self.floats, self.element, self.element, self.element, self.pick(0.1, 2.0, "(-0.75)"))
        one = lambda: self.number(depth - 1)
        arithmetic = lambda: f"({one()} {self.pick('+', '-', '*')} {one()})"
        helper = lambda: (
            f"{self.pick(*self.helpers)}({self.view()}, {self.settled(one())}, i={self.whole(self.integer(1))})"
        )
        return self.pick(
            one,
            arithmetic,
            arithmetic,
            lambda: f"({one()} {self.pick('+', '*')} {self.integer(depth - 1)})",
            lambda: f"({one()} {self.pick('/', '/', '//', '%')} {self.pick(-1.5, lambda: f'(1 + abs({one()}))')})",
            lambda: self.settled(f"{self.pick('min', 'max', 'np.minimum', 'np.maximum')}({one()}, {one()})"),
            lambda: f"{self.pick('np.sqrt', 'math.sqrt', 'np.floor', '-', 'float')}(abs({one()}))",
            lambda: self.settled(f"{one()} if {self.condition(depth - 1)} else {one()}"),
            lambda: self.pick(lambda: f"TABLE[{self.index('len(TABLE)')}]", lambda: f"WEIGHTS[{self.index('3')}]"),
            lambda: f"z[{self.pick(*self.levels, 0)} + {self.pick(0, 1)}]" if self.is_main else one(),
            helper if self.helpers else one,
        )

    def view(self) -> str:
        return self.pick(*self.arrays, *([lambda: f"q[:, {self.index('q.shape[1]')}]"] if self.is_main else []))

    def condition(self, depth: int) -> str:
        floats = lambda: f"{self.number(depth)} {self.pick(*RELATIONS[:4])} {self.number(0)}"
        ints = lambda: f"{self.integer(depth)} {self.pick(*RELATIONS)} {self.integer(0)}"
        if depth <= 0:
            return f"({self.pick(floats, floats, ints, 'flag' if self.is_main else ints)})"
        one = lambda: self.condition(depth - 1)
        logical = lambda: f"{one()} {self.pick('and', 'or')} {one()}"
        chain = lambda: f"{ints()} {self.pick(*RELATIONS)} {self.integer(0)}"
        return f"({self.pick(floats, ints, logical, chain, lambda: f'not {one()}')})"

    def emit(self, indent: int, line: str) -> None:
        self.lines.append("    " * indent + line)

    def block(
        self, indent: int, levels: Sequence[str] = (), counters: Sequence[str] = (), is_loop: bool = False
    ) -> None:
        before = copy.deepcopy((self.floats, self.ints, self.counters, self.levels, self.arrays, self.loops))
        self.levels, self.counters = [*self.levels, *levels], [*self.counters, *counters]
        self.loops += is_loop
        for _ in range(self.random.randint(1, 3)):
            self.statement(indent)
        if not is_loop and self.random.random() < 0.35:
            jumps = ["break", "break", "continue"] if self.loops else []
            self.emit(indent, self.pick(*jumps, self.return_statement))
        self.floats, self.ints, self.counters, self.levels, self.arrays, self.loops = before

    def return_statement(self) -> str:
        return f"return {', '.join(part() for part in self.result)}"

    def statement(self, indent: int) -> None:
        simple = [self.assign_float, self.assign_int, self.assign_element, self.assign_element, self.rare]
        nested = [self.branch, self.branch, self.guard, self.for_loop, self.for_loop, self.other_loop]
        is_simple = self.random.random() < 0.15 + 0.2 * indent
        self.random.choice(simple if is_simple else nested)(indent)

    def assign_float(self, indent: int) -> None:
        value, name = self.settled(self.number(2)), self.pick(*self.floats, *self.floats, next(self.names))
        self.emit(indent, f"{name} {self.pick('=', '+=') if name in self.floats else '='} {value}")
        self.floats += [name] * (name not in self.floats)

    def assign_int(self, indent: int) -> None:
        value, name = self.integer(2), self.pick(*self.ints, next(self.names))
        if name in self.ints and self.random.random() < 0.4:
            self.emit(indent, f"{name} {self.pick('+=', '-=')} 1")
        else:
            self.emit(indent, f"{name} = {self.whole(self.pick(f'{value} % 9 - 2', self.integer(0), *self.levels))}")
        self.ints += [name] * (name not in self.ints)

    def assign_element(self, indent: int) -> None:
        self.emit(indent, f"{self.element()} {self.pick('=', '+=', '-=')} {self.number(2)}")

    def rare(self, indent: int) -> None:
        name, choice = next(self.names), self.random.randrange(5)
        if choice < 2:
            made = self.pick("np.zeros(n, real)", "np.full_like(a, 1.5)", lambda: f"{self.view()}.copy()")
            self.emit(indent, f"{name} = {made}")
            self.arrays.append(name)
        elif choice == 2:
            self.emit(indent, f"{self.pick(*self.arrays)}[:] = {self.pick(self.view, lambda: self.number(1))}")
        elif choice == 3 and self.is_main:
            self.emit(indent, f"m[{self.index()}] = {self.integer(2)} % 7")
        else:
            self.emit(indent, f"assert {self.condition(1)} or {'False' if self.is_risky else 'n > 0'}")

    def branch(self, indent: int) -> None:
        for keyword in self.random.choice([["if"], ["if"], ["if", "else"], ["if", "elif", "else"]]):
            self.emit(indent, "else:" if keyword == "else" else f"{keyword} {self.condition(1)}:")
            self.block(indent + 1)

    def guard(self, indent: int) -> None:
        """Writes a branch in which an index is valid. In a risky function it may be one off."""
        name, slack = self.pick(*self.ints, *self.counters), int(self.is_risky and self.random.random() < 0.5)
        if self.levels and self.random.random() < 0.6:
            name = self.pick(*(level for level in self.levels if level.isidentifier()))
            test = self.pick(
                f"{name} < n - {1 - slack}", f"{name} + {1 - slack} != n", f"not n - {1 - slack} <= {name}"
            )
            self.emit(indent, f"if {test}:")
            self.block(indent + 1, [f"({name} + 1)"])
        else:
            self.emit(indent, f"{(index := next(self.names))} = {name}")
            self.emit(indent, f"if {self.pick(0, '-n')} <= {index} < n + {slack}:")
            self.block(indent + 1, [index])

    def for_loop(self, indent: int) -> None:
        name, level = next(self.names), self.pick(*self.levels, "0")
        steps = ["range(n)", "range(n)", "range(1, n)", "range(n - 1, -1, -1)", "reversed(range(n))", "range(0, n, 2)"]
        steps += ["range(n - 1, 0, -3)", f"range({level} + 1, n)", f"range({level}, -1, -1)"]
        steps += [f"range(min({self.integer(1)}, n))", f"range(n - 1, max({self.integer(1)}, -1), -1)"]
        steps += [f"range({self.integer(0)}, n + 1)", f"range({self.integer(0)})"] * self.is_risky
        self.emit(indent, f"for {name} in {self.pick(*steps)}:")
        self.block(indent + 1, [name], is_loop=True)

    def other_loop(self, indent: int) -> None:
        name, choice = next(self.names), self.random.randrange(4)
        if choice == 0:
            self.emit(indent, f"for {name} in ({self.integer(1)}, {self.integer(0)}):")
            self.block(indent + 1, counters=[name], is_loop=True)
            return
        self.emit(indent, f"{name} = -1")
        if choice == 1:
            self.emit(indent, "while True:")
            self.emit(indent + 1, f"{name} += 1")
            self.emit(indent + 1, f"if {name} >= n:")
            self.emit(indent + 2, "break")
        else:
            self.emit(indent, f"while {name} < n - 1 and {self.condition(0)}:")
            self.emit(indent + 1, f"{name} += 1")
        self.block(indent + 1, [name], is_loop=True)
        self.counters.append(name)

    def pointwise_loop(self) -> None:
        """Writes a loop whose turns are likely to be independent."""
        floats, self.levels = self.floats, ["k"] * 12
        self.emit(1, "for k in range(n):")
        for _ in range(self.random.randint(1, 3)):
            is_conditional = self.random.random() < 0.5
            if is_conditional:
                self.emit(2, f"if {self.pick(*self.arrays)}[k] < {self.pick(*floats)}:")
            other = self.pick("a[k]", "b[k]", "z[k + 1]", "z[k]", "k", "w[k]", "TABLE[k % 5]", *floats, self.element)
            self.emit(2 + is_conditional, f"{self.pick(*self.arrays)}[k] {self.pick('=', '+=', '*=')} {other}")
        self.levels = []

    def function(self, name: str, is_main: bool) -> None:
        self.is_main, self.counters = is_main, []
        self.floats, self.ints = (["s", "x"], ["c", "p"]) if is_main else (["x"], ["i"])
        self.arrays = ["a", "b", "w"] if is_main else ["a"]
        parts = [lambda: self.settled(self.number(1)), lambda: self.integer(1)]
        is_pointwise = is_main and self.random.random() < 0.15
        self.result = parts[: self.random.randint(0, 2) if is_main else 1]
        self.emit(0, f"\n@column\ndef {name}({PARAMETERS}):" if is_main else f"\ndef {name}(a, x, i=1):")
        self.emit(1, "n = len(a)")
        if is_main:
            self.emit(1, f"w, x, c = np.zeros_like(a), {self.settled('x')}, {self.whole('c')}")
        for _ in range(self.random.randint(1, 3) if is_main else 1):
            self.pointwise_loop() if is_pointwise else self.statement(1)
        if is_main:
            self.emit(1, "for k in range(n):")
            self.emit(2, f"b[k] += w[k] + {' + '.join(self.floats + self.ints)}")
        self.emit(1, self.return_statement())

    def module(self) -> str:
        for number in range(self.random.choice([0, 0, 1, 1, 2])):
            self.function(f"helper{number}", is_main=False)
            self.helpers.append(f"helper{number}")
        self.function("main", is_main=True)
        return "\n".join(self.lines) + "\n"


def arguments(numbers: np.random.Generator, real: Any) -> list[Any]:
    columns = [(int(numbers.integers(1, 20)),), (2, 3)][numbers.random() < 0.2]
    levels, bins, order = int(numbers.integers(1, 7)), int(numbers.integers(1, 4)), numbers.choice(["C", "F"])
    shapes = [(levels,), (levels,), (levels + 1,), (levels, bins)]
    floats = [numbers.normal(0, 2, columns + shape).astype(real, order) for shape in shapes]
    if numbers.random() < 0.1:
        floats[0].flat[0], floats[1].flat[-1] = np.nan, np.inf
    ints = [numbers.integers(-2, levels + 1, columns + shape).astype(np.int32, order) for shape in [(levels,), ()]]
    scalars = [int(numbers.integers(-2, levels + 2)), float(numbers.normal()), bool(numbers.random() < 0.5)]
    return [*floats, ints[0], numbers.normal(0, 2, columns).astype(real), ints[1], *scalars]


def outcome(function: Callable[..., Any], given: list[Any], errors: tuple[type[Exception], ...]) -> list[Any] | None:
    """Returns the arguments after a call and its results, or `None` if it fails with one of `errors`."""
    given = [one.copy("K") if isinstance(one, np.ndarray) else one for one in given]
    try:
        result = function(*given)
    except errors:
        return None
    return given + list(result if isinstance(result, tuple) else [result] * (result is not None))


def trial(seed: int, file: Path, targets: Sequence[Any]) -> int:
    """Compares a call on each target with plain Python, and returns how many of them rightly failed."""
    module, numbers, failed = runpy.run_path(str(file)), np.random.default_rng(seed), 0
    for target in targets:
        given = arguments(numbers, module["real"])
        errors = (AssertionError, IndexError, ValueError, ZeroDivisionError)
        expected = outcome(module["main"].with_options(target="python"), given, errors)
        # The interpreter undoes its stores, and so reports a refusal.
        fault = stencil_mlir.ArgumentError if target == "interpreter" else stencil_mlir.FaultError
        found = outcome(module["main"].with_options(target=target, cache=False), given, (fault,) * (expected is None))
        assert (found is None) == (expected is None), f"plain Python fails, and {target} does not"
        failed += expected is None
        for number, (ours, theirs) in enumerate(zip(found or [], expected or [], strict=True)):
            np.testing.assert_array_equal(ours, theirs, f"output {number} on {target}")
    return failed


def main() -> int:
    parser = argparse.ArgumentParser(prog="./x fuzz columns", description=__doc__)
    parser.add_argument("--seeds", metavar="START..END", help="the functions to run")
    parser.add_argument("--minutes", type=float, help="stop after this long; 1, unless there are --seeds")
    parser.add_argument("--targets", nargs="+", default=["cpu", "interpreter"], help="a target for each call")
    parser.add_argument("--findings", type=Path, default=Path("target/findings"), help="where failures are kept")
    options = parser.parse_args()
    start, _, end = (options.seeds or f"{int(time.time()) * 1000}..{2**63}").partition("..")
    deadline = time.monotonic() + 60 * (options.minutes or (float("inf") if options.seeds else 1))
    agreed, failed, faults = 0, 0, 0
    with tempfile.TemporaryDirectory() as folder, np.errstate(all="ignore"):
        for seed in itertools.takewhile(lambda _: time.monotonic() < deadline, range(int(start), int(end))):
            (file := Path(folder, f"column_{seed}.py")).write_text(text := Writer(seed).module())
            try:
                failed += trial(seed, file, options.targets)
                agreed += 1
            except Exception:  # noqa: BLE001
                options.findings.mkdir(parents=True, exist_ok=True)
                (kept := options.findings / file.name).write_text(text)
                print(f"{kept}: {traceback.format_exc(limit=0)}", flush=True)
                faults += 1
    print(f"columns: {agreed} agreed, {faults} faults; in {failed} calls, both runs failed")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
