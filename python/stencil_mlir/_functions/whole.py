"""The decorator `program`, for functions of whole fields around GT4Py's field operators."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, Unpack, overload

from .._errors import ArgumentError
from .arguments import Arguments, Field
from .function import Current, Function, Options
from .objects import Json
from .reading import Reading
from .variant import Variant


class WholeArguments(Arguments):
    """The arguments of a function of whole fields."""

    passes_arrays = False

    def __init__(
        self, given: Mapping[str, Any], out: Any, offset_provider: Mapping[str, Any], reading: Reading
    ) -> None:
        super().__init__(given, {}, out, reading, [Field.of(name, table, []) for name, table in reading.tables])
        self.tables = offset_provider
        for field in self.fields + (self.outputs or []):
            if not hasattr(type(field.given), "domain") and (field.array.shape or field in self.fields):
                raise ArgumentError(
                    f"argument `{field.name}` must be GT4Py's field, not a {type(field.given).__name__}"
                )
            field.dims = field.dims or []
        if not self.fields:
            raise ArgumentError("a function of whole fields needs a field among its arguments")
        self._find_lengths()

    def labellers(self) -> list[Any]:
        return [*(one for one in self.tables.values() if hasattr(one, "domain")), *(one.given for one in self.fields)]

    def shape(self, dims: list[str]) -> tuple[int, ...]:
        ranges = {axis.dim.value: axis.unit_range for given in self.labellers() for axis in given.domain}
        return tuple(len(ranges[dim]) for dim in dims)

    def describe(self) -> Json:
        from gt4py.next import common

        kinds = {dim.value: dim.kind.value for field in self.fields for dim in field.given.domain.dims}
        tables = repr(common.offset_provider_to_type(self.tables))
        return super().describe() | {"whole": {"dims": list(kinds.items()), "tables": tables}}

    def complete(self, call: Json) -> list[str]:
        from ..gt4py import _operators

        call["whole"]["operators"] = [_operators.signature(operator) for operator in self.reading.operators]
        super().complete(call)
        return [_operators.to_json(operator, self.tables) for operator in self.reading.operators]


class FieldProgram(Function):
    """A function of whole fields, which runs as one program. `program` makes one."""

    def __init__(self, function: Callable[..., Any], options: Options) -> None:
        super().__init__(function, options, options.get("target", "cpu"))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        variant, arguments = self._variant(self._refresh(), args, kwargs)
        return variant.run(arguments)

    def _variant(self, current: Current, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Variant, Arguments]:
        out, tables = current.take("out", kwargs), current.take("offset_provider", kwargs)
        arguments = WholeArguments(current.bind(args, kwargs), out, tables or {}, current.reading)
        return current.variants.find(arguments), arguments


@overload
def program(function: Callable[..., Any], /, **options: Unpack[Options]) -> FieldProgram: ...
@overload
def program(**options: Unpack[Options]) -> Callable[[Callable[..., Any]], FieldProgram]: ...
def program(function: Callable[..., Any] | None = None, /, **options: Unpack[Options]) -> Any:
    """Compiles a function of GT4Py's fields into one program, with its loops, global sums and field operators.

    A call takes the neighbour tables as `offset_provider`. It returns new fields, unless it gives them as `out`.
    """
    return functools.partial(program, **options) if function is None else FieldProgram(function, options)
