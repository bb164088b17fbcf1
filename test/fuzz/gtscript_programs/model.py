"""What the generator knows about the program that it is writing.

`debug` merges neighbouring statements of equal horizontal extent, and runs each merged group column by column. That
agrees with GTScript only if nothing flows from a later group to an earlier one. So a loop first sets *wide*
temporaries, which may be read sideways and depend only on inputs and on each other. The rest of the loop covers
exactly the domain, and merges into one group.
"""

import dataclasses
import enum
import itertools
import random
from dataclasses import dataclass, field
from typing import Any

#: The numeric types, in GTIR's order of promotion.
NUMBERS = ("int32", "int64", "float32", "float64")
#: The probability that a program may use each feature. Small programs combine features best if each has only some.
FEATURES = {
    "if": 0.6,
    "while": 0.25,
    "regions": 0.4,
    "wide temporaries": 0.5,
    "variable K": 0.3,
    "absolute K": 0.2,
    "K as a value": 0.25,
    "writes at an offset": 0.25,
    "run-time intervals": 0.2,
    "fewer axes": 0.5,
    "IJ temporaries": 0.2,
    "data dimensions": 0.25,
    "variable data indices": 0.6,
    "inexact functions": 0.3,
    "functions": 0.25,
    "aliases": 0.25,
    "corner fills": 0.12,
    "special values": 0.2,
    "mixed types": 0.6,
}


class Role(enum.Enum):
    SCALAR = enum.auto()
    #: A parameter that is never written, and so may be read sideways.
    INPUT = enum.auto()
    OUTPUT = enum.auto()
    #: A temporary that is never read sideways.
    NARROW = enum.auto()
    WIDE = enum.auto()
    #: A parameter that only the statement that made it may use.
    PRIVATE = enum.auto()


@dataclass(eq=False)
class Variable:
    name: str
    role: Role
    dtype: str
    axes: str = "IJK"
    data_dims: tuple[int, ...] = ()
    #: The variable whose array this one shares.
    alias_of: "Variable | None" = None
    #: The least and the greatest value of a parameter that bounds an interval.
    limits: tuple[int, int] | None = None
    has_special_values: bool = False
    is_inexact: bool = False
    is_unused: bool = False
    #: Whether nothing has read the temporary since it was last assigned.
    is_unread: bool = False
    #: The levels of a temporary that earlier loops have set. An IJ temporary has all or none.
    levels: set[int] = field(default_factory=set)
    #: The first and one past the last index that is accessed along each axis, where GT4Py's halo may fall short.
    reach: dict[str, tuple[int, int]] = field(default_factory=dict)

    @property
    def is_temporary(self) -> bool:
        return self.role in (Role.NARROW, Role.WIDE)

    @property
    def storage(self) -> "Variable":
        return self.alias_of or self

    def reaches(self, axis: str, start: int, end: int) -> None:
        known_start, known_end = self.reach.get(axis, (start, end))
        self.reach[axis] = min(start, known_start), max(end, known_end)


class Program:
    def __init__(self, seed: int) -> None:
        self.seed, self.random, self._numbers = seed, random.Random(seed), itertools.count()
        self.allowed = {name for name, probability in FEATURES.items() if self.chance(probability)}
        self.used: set[str] = set()
        width = self.pick(1, 2, 3, 4, 5, 7, 8, 9, self.random.randint(16, 20))
        self.domain = {"I": width, "J": self.pick(1, 2, 3, 3, 4, 6), "K": self.pick(1, 2, 3, 4, 5, 5, 6, 7, 8, 9)}
        self.literal_bits = {"int": self.pick(64, 64, 32), "float": self.pick(64, 64, 32)}
        self.main_type = self.pick("float64", "float64", "float32")
        self.variables: list[Variable] = []
        self.functions: dict[str, str] = {}
        self.declarations: list[str] = []
        self.lines: list[str] = []
        #: NumPy leaves the sign of `min(0.0, -0.0)` to the processor.
        self.defines_signs_of_zeros = True

    @property
    def parameters(self) -> list[Variable]:
        return [variable for variable in self.variables if not variable.is_temporary]

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, *choices: Any) -> Any:
        return self.random.choice(choices)

    def tries(self, feature: str, probability: float) -> bool:
        """Decides whether to use a feature here."""
        if is_used := feature in self.allowed and self.chance(probability):
            self.used.add(feature)
        return is_used

    def any_type(self) -> str:
        return self.pick(*NUMBERS, "bool") if self.tries("mixed types", 0.45) else self.main_type

    def literal_type(self, kind: str) -> str:
        return f"{kind}{self.literal_bits[kind]}"

    def name(self, stem: str) -> str:
        return f"{stem}{next(self._numbers)}"

    def add(self, role: Role, dtype: str, axes: str = "IJK", **properties: Any) -> Variable:
        self.variables.append(Variable(self.name(role.name.lower()), role, dtype, axes, **properties))
        return self.variables[-1]


@dataclass
class Loop:
    order: str
    #: The levels of the interval. With bounds at run time, these are all levels that it may have.
    levels: range
    has_fixed_bounds: bool = True
    #: The storage that the loop has so far read, read at other levels, and written.
    read: set[Variable] = field(default_factory=set)
    read_vertically: set[Variable] = field(default_factory=set)
    written: set[Variable] = field(default_factory=set)
    #: The temporaries that the loop sets at every point, and those of them that it introduces.
    filled: set[Variable] = field(default_factory=set)
    introduced: set[Variable] = field(default_factory=set)

    @property
    def step(self) -> int:
        return {"FORWARD": 1, "BACKWARD": -1, "PARALLEL": 0}[self.order]


#: A region's first and one past its last index along I and J. An open end is `None`.
Box = dict[str, tuple[int | None, int | None]]


@dataclass
class Scope:
    """The place of a statement or of an expression."""

    program: Program
    loop: Loop
    indent: int
    #: The number of enclosing `if`, `while` and region blocks.
    depth: int = 0
    #: The temporaries that this loop has surely set at this point.
    assigned: set[Variable] = field(default_factory=set)
    #: The counters of the enclosing `while` loops.
    counters: tuple[Variable, ...] = ()
    regions: tuple[Box, ...] = ()
    #: The wide temporary that the statement sets.
    producing: Variable | None = None
    #: Whether values have to be small and finite, and so come straight from ordinary inputs.
    is_tame: bool = False
    is_scalar: bool = False
    allows_calls: bool = True

    def but(self, **changes: Any) -> "Scope":
        return dataclasses.replace(self, **changes)

    def block(self, head: str, **changes: Any) -> "Scope":
        self.emit(head)
        return self.but(indent=self.indent + 1, depth=self.depth + 1, assigned=set(self.assigned), **changes)

    def emit(self, line: str) -> None:
        self.program.lines.append("    " * self.indent + line)
