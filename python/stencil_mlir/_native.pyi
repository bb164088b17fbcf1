from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, final

VERSION: str

class ArgumentError(ValueError): ...
class CompileError(Exception): ...

@final
class Field:
    def __init__(
        self,
        owner: object,
        dtype: str,
        dims: Sequence[str],
        ranges: Sequence[tuple[int, int]],
        on_device: tuple[int, Sequence[tuple[int, int]], bool] | None = None,
    ) -> None: ...

@final
class Table:
    def __init__(self, entries: Field, target: str) -> None: ...

@final
class HostMemory:
    def __init__(self, bytes: int) -> None: ...
    @property
    def __array_interface__(self) -> dict[str, Any]: ...

@final
class Program:
    def __init__(
        self, gtir: str, target: str, fusion: str, pass_options: str, threads: int | None, cache: PathLike[str] | None
    ) -> None: ...
    def mlir(self, locations: bool) -> str: ...
    def bind_tables(self, tables: Mapping[str, object]) -> list[bool]: ...
    def prepare(self, has_skips: Sequence[bool]) -> None: ...
    def run(self, args: tuple[object, ...], tables: Mapping[str, object], stream: int, timed: bool) -> float: ...

def read_dlpack(capsule: object) -> tuple[str, int, list[int], list[int] | None, bool]: ...
