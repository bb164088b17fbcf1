"""Writes the computations and intervals of a seed's program, and its source."""

import itertools

from accesses import subscript
from expressions import constant
from model import Box, Loop, Program, Role, Scope, Variable
from regions import region
from statements import body, produce, publish

#: No further computation starts after this many lines, as GT4Py takes tens of milliseconds for each.
LINES = 12
HEAD = """import numpy as np
from gt4py.cartesian import gtscript
from gt4py.cartesian.gtscript import *
"""


class Levels:
    """Spells levels as bounds. Those below a pivot count from the start, so that GT4Py accepts the domain's height."""

    def __init__(self, program: Program) -> None:
        self.count = program.domain["K"]
        self.pivot = program.random.randint(0, self.count)

    def bound(self, level: int) -> str:
        return "None" if level == self.count else str(level if level <= self.pivot else level - self.count)

    def interval(self, levels: range) -> str:
        is_whole = len(levels) == self.count
        return "interval(...)" if is_whole else f"interval({self.bound(levels.start)}, {self.bound(levels.stop)})"


def intervals(program: Program) -> list[range]:
    """Returns disjoint intervals in ascending order."""
    count = program.domain["K"]
    places = sorted({level for level in (1, 2, count - 2, count - 1, count // 2) if 0 < level < count})
    cuts = sorted(program.random.sample(places, min(program.pick(0, 0, 1, 1, 1, 2), len(places))))
    pieces = [range(start, end) for start, end in itertools.pairwise([0, *cuts, count])]
    return [piece for piece in pieces if program.chance(0.75)] or [max(pieces, key=len)]


def fill(scope: Scope, may_produce: bool) -> None:
    program, loop, first = scope.program, scope.loop, len(scope.program.lines)
    for probability in (0.7, 0.4, 0.3):
        if not (may_produce and program.tries("wide temporaries", probability)):
            break
        produce(scope)
    has_lines = len(program.lines) > first
    body(scope, program.pick(0, 1, 1) if has_lines else program.pick(1, 1, 2, 2, 3))
    for variable in loop.filled:
        variable.levels |= set(loop.levels if "K" in variable.axes else range(program.domain["K"]))


def computation(program: Program, spelling: Levels) -> None:
    order = program.pick("PARALLEL", "PARALLEL", "FORWARD", "FORWARD", "BACKWARD")
    if program.tries("run-time intervals", 0.5):
        return run_time_computation(program, order)
    program.lines.append(f"    with computation({order}):")
    for levels in intervals(program)[:: -1 if order == "BACKWARD" else 1]:
        program.lines.append(f"        with {spelling.interval(levels)}:")
        fill(Scope(program, Loop(order, levels), indent=3), may_produce=True)


def run_time_computation(program: Program, order: str) -> None:
    """Writes a loop with a bound from a scalar or an IJ field. The interval may turn out empty."""
    count = program.domain["K"]
    start = program.random.randrange(min(count, 3))
    end = program.random.randint(max(start + 1, count - 2), count)
    bounds, has_field = [str(start), "None" if end == count else str(end - count)], False
    for side in program.pick([0], [1], [0, 1]):
        axes = program.pick("", "IJ")
        has_field |= bool(axes)
        limits = (start, end) if axes else program.pick((start, end), ((start, start), (end, end))[side])
        bounds[side] = program.add(Role.PRIVATE, program.pick("int32", "int64"), axes, limits=limits).name
    program.lines.append(f"    with computation({order}), interval({', '.join(bounds)}):")
    # GT4Py gives the field of a bound no halo, so such a loop cannot compute outside the domain.
    fill(Scope(program, Loop(order, range(start, end), has_fixed_bounds=False), indent=2), may_produce=not has_field)


def points(program: Program, box: Box) -> set[tuple[int, ...]]:
    sides = [range(program.domain[axis])[max(start or 0, 0) : max(end or 0, 0)] for axis, (start, end) in box.items()]
    return set(itertools.product(*sides))


def corner_fill(program: Program, source: Variable, destination: Variable) -> None:
    """Writes a loop that copies points of an array to its corners, through two names.

    No point is both read and written in one loop, since `debug` would not keep the order of the statements.
    """
    program.lines.append("    with computation(PARALLEL), interval(...):")
    scope = Scope(program, Loop("PARALLEL", range(program.domain["K"])), indent=2)
    read: set[tuple[int, ...]] = set()
    written: set[tuple[int, ...]] = set()
    for _ in range(program.pick(1, 2, 3)):
        text, box = region(program, "IJ", is_small=True)
        offsets = {"I": program.pick(-2, -1, 1, 2), "J": program.pick(-2, -1, 0, 1, 2)}
        writes = points(program, box)
        reads = {(i + offsets["I"], j + offsets["J"]) for i, j in writes}
        if not (read | reads) & (written | writes):
            read, written = read | reads, written | writes
            inner = scope.block(f"with horizontal({text}):", regions=(box,))
            factor = program.pick("", "", f" * {constant(inner, source.dtype, -0.5)}")
            inner.emit(f"{subscript(inner, destination, {})} = {subscript(inner, source, offsets)}{factor}")


def declare_temporary(program: Program) -> None:
    role = Role.WIDE if program.tries("wide temporaries", 0.4) else Role.NARROW
    variable = program.add(role, program.main_type, data_dims=(2,), levels=set(range(program.domain["K"])))
    program.declarations.append(f"    {variable.name}: Field[IJK, (np.{variable.dtype}, (2,))] = 0.5")


def publish_unread(program: Program, spelling: Levels) -> None:
    """Stores the longest run of set levels of each temporary that nothing has read."""
    runs: dict[range, list[Variable]] = {}
    for variable in program.variables:
        if variable.is_unread and variable.levels:
            spans = itertools.starmap(range, itertools.combinations(range(program.domain["K"] + 1), 2))
            runs.setdefault(max(filter(variable.levels.issuperset, spans), key=len), []).append(variable)
    for levels, variables in runs.items():
        program.lines.append(f"    with computation(PARALLEL), {spelling.interval(levels)}:")
        scope = Scope(program, Loop("PARALLEL", levels), indent=2)
        for variable in variables:
            publish(scope, variable)


def generate(seed: int) -> Program:
    program = Program(seed)
    spelling, corners = Levels(program), None
    if program.tries("data dimensions", 0.4):
        declare_temporary(program)
    if program.tries("corner fills", 1):
        source = program.add(Role.INPUT, program.main_type)
        corners = source, program.add(Role.PRIVATE, program.main_type, alias_of=source)
        corner_fill(program, *corners)
    for _ in range(program.pick(1, 2, 3, 3, 4, 4)):
        computation(program, spelling)
        if corners and program.chance(0.5):
            corner_fill(program, *corners)
        if len(program.lines) >= LINES:
            break
    publish_unread(program, spelling)
    if program.chance(0.05):
        program.add(Role.PRIVATE, "float64", is_unused=True)
    return program


def annotation(variable: Variable) -> str:
    dtype = "np.bool_" if variable.dtype == "bool" else f"np.{variable.dtype}"
    if variable.data_dims:
        dtype = f"({dtype}, {variable.data_dims})"
        return f"Field[{variable.axes}, {dtype}]" if variable.axes else f"gtscript.GlobalTable[{dtype}]"
    return f"Field[{variable.axes}, {dtype}]" if variable.axes else dtype


def source(program: Program) -> str:
    parameters = [f"    {variable.name}: {annotation(variable)}," for variable in program.parameters]
    stencil = "\n".join([f"def program_{program.seed}(", *parameters, "):", *program.declarations, *program.lines])
    return "\n\n\n".join([HEAD.rstrip(), *program.functions.values(), stencil]) + "\n"
