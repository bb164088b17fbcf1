"""The programs that a Python function has become, one for each kind of call."""

import json
import operator
import warnings
from typing import Any

from .. import _native, _options
from .._compile import Compiled
from .._program import Program
from . import results
from .arguments import Arguments, Field
from .objects import Json
from .reading import Reading


class Variant:
    """The program for calls whose arguments have the types and dimensions of one call, and keep its assumptions."""

    def __init__(self, call: Json, operators: list[str], settings: _options.Settings) -> None:
        # `Summary` in `frontends/functions/src/lib.rs` describes these.
        imported = _native.import_function(json.dumps(call), operators)
        source, self.taken, self.results, self.returns_tuple, self.tables, self._assumed = imported
        self.program = Program(source, settings)
        self.program.dump_if_asked(call["functions"][0]["name"])
        self.compiled = Compiled(self.program, None)

    def suits(self, variables: list[int]) -> bool:
        return all(
            sum(variables[n] * factor for n, factor in terms) + constant >= 0 for terms, constant in self._assumed
        )

    def bind(self, arguments: Arguments) -> tuple[list[Any], list[Field]]:
        """Returns the values of the program's parameters, and the fields that take its results."""
        outputs = arguments.outputs or []
        for dtype, dims in [] if outputs else self.results:
            array = results.allocate(dtype, arguments.shape(dims), arguments.widest().array)
            outputs.append(Field("", results.labelled(dims, array, *arguments.labellers()), array, [], dims))
        values = [
            (one.array if arguments.passes_arrays else one.given) if isinstance(one, Field) else one.value
            for one in arguments.inputs + outputs
        ]
        values += [arguments.tables[name] for name in self.tables]
        return [values[number] for number in self.taken], outputs

    def run(self, arguments: Arguments) -> Any:
        values, outputs = self.bind(arguments)
        with arguments.conversion():
            self.compiled(*values)
        return self.returned([one.given if one.dims or arguments.outputs else one.array[()] for one in outputs])

    def returned(self, fields: list[Any]) -> Any:
        return tuple(fields) if self.returns_tuple else next(iter(fields), None)


class Variants:
    """The variants of some functions, as they were once read."""

    def __init__(self, reading: Reading, settings: _options.Settings) -> None:
        self._functions, self._operators, self._skipped = reading.functions, reading.operators, reading.skipped
        self._settings = settings
        self._known: dict[str, list[Variant]] = {}

    def are_of(self, reading: Reading) -> bool:
        return self._functions == reading.functions and all(map(operator.is_, self._operators, reading.operators))

    def find(self, arguments: Arguments) -> Variant:
        call = arguments.describe()
        known, variables = self._known.setdefault(repr(call), []), arguments.variables()
        if variant := next((variant for variant in known if variant.suits(variables)), None):
            return variant
        for name, file, line in [] if any(self._known.values()) else self._skipped:
            warnings.warn_explicit(f"`{name}` does nothing in compiled code", UserWarning, file, line)
        operators = arguments.complete(call)
        known.append(variant := Variant(call | {"functions": self._functions}, operators, self._settings))
        return variant
