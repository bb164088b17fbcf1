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
        self,
        gtir: str,
        target: str,
        fusion: str,
        pass_options: str,
        threads: int | None,
        device: int | None,
        cache: PathLike[str] | None,
    ) -> None: ...
    def mlir(self, locations: bool) -> str: ...
    def parameters(self) -> list[str]: ...
    def bind_tables(self, tables: Mapping[str, object]) -> list[tuple[bool, bool]]: ...
    def prepare(self, table_facts: Sequence[tuple[bool, bool]]) -> None: ...
    def run(self, args: tuple[object, ...], tables: Mapping[str, object], stream: int, timed: bool) -> float: ...
    def compulsory_bytes(self, args: tuple[object, ...], tables: Mapping[str, object]) -> int: ...
    def profile(
        self, args: tuple[object, ...], tables: Mapping[str, object]
    ) -> tuple[list[tuple[str, float | None]], int]: ...

@final
class Triad:
    def __init__(self, on_device: bool) -> None: ...
    def run(self) -> float | None: ...

def read_dlpack(capsule: object) -> tuple[str, int, list[int], list[int] | None, bool]: ...
