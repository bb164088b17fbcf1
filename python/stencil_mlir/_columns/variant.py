"""The programs that a column function has become, one for each kind of call."""

import json
import warnings
from typing import Any

from .. import _native, _options
from .._compile import Compiled
from .._program import Program
from . import results
from .arguments import Arguments, Field, Scalar
from .objects import Json
from .reading import Reading


class Variant:
    """The program for calls whose arguments have the types and dimensions of one call, and keep its assumptions."""

    def __init__(self, call: Json, settings: _options.Settings) -> None:
        source, self.taken, self.results, self._returns_tuple, self._assumed = _native.import_column(json.dumps(call))
        self.program = Program(source, settings)
        self.program.dump_if_asked(call["functions"][0]["name"])
        self.compiled = Compiled(self.program, None)

    def suits(self, variables: list[int]) -> bool:
        return all(
            sum(variables[n] * factor for n, factor in terms) + constant >= 0 for terms, constant in self._assumed
        )

    def bind(self, arguments: Arguments) -> tuple[list[Any], list[Any]]:
        """Returns the values of the program's parameters, and the arrays that take its results."""
        if arguments.outputs is None:
            outputs = [results.allocate(arguments, dtype) for dtype in self.results]
        else:
            outputs = [output.array for output in arguments.outputs]
        values = [one.array if isinstance(one, Field) else one.value for one in arguments.inputs] + outputs
        return [values[number] for number in self.taken], outputs

    def run(self, arguments: Arguments) -> Any:
        values, outputs = self.bind(arguments)
        self.compiled(*values)
        if arguments.outputs is None:
            fields = [results.labelled(arguments, array) for array in outputs]
        else:
            fields = [output.given for output in arguments.outputs]
        return self.returned(fields)

    def returned(self, fields: list[Any]) -> Any:
        return tuple(fields) if self._returns_tuple else next(iter(fields), None)


class Variants:
    """The variants of some functions, as they were once read."""

    def __init__(self, reading: Reading, settings: _options.Settings) -> None:
        self.functions, self._skipped, self._settings = reading.functions, reading.skipped, settings
        self._known: dict[str, list[Variant]] = {}

    def find(self, arguments: Arguments) -> Variant:
        entry = self.functions[0]
        call = {
            "arguments": [arguments.objects[name] for name in entry["variables"][: len(entry["defaults"])]],
            "inputs": [one.describe() for one in arguments.inputs],
            "outputs": arguments.outputs and [output.describe() for output in arguments.outputs],
            "columns": arguments.columns,
        }
        known, variables = self._known.setdefault(repr(call), []), arguments.variables()
        if variant := next((variant for variant in known if variant.suits(variables)), None):
            return variant
        for name, file, line in [] if any(self._known.values()) else self._skipped:
            warnings.warn_explicit(
                f"`{name}` does nothing in compiled code, only in a plain run", UserWarning, file, line
            )
        for described, one in zip(call["inputs"], arguments.inputs):
            if isinstance(one, Scalar) and one.is_int():
                described["example"] = int(one.value)
        axes = [(axis, arguments.lengths[axis]) for axis in arguments.axes]
        known.append(variant := Variant(call | {"functions": self.functions, "axes": axes}, self._settings))
        return variant
