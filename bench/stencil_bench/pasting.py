"""Writes a sequence of calls of GT4Py programs as one GT4Py program, with the statements of each call in turn."""

import ast
import contextlib
import dataclasses
import inspect
import runpy
import textwrap
import typing
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import gt4py.next as gtx
from gt4py.next.ffront.decorator import Program


@dataclasses.dataclass(frozen=True)
class Call:
    program: Any
    arguments: dict[str, Any]
    offset_provider: dict[str, Any]

    def __call__(self) -> None:
        self.program(**self.arguments, offset_provider=self.offset_provider)


@contextlib.contextmanager
def listing_calls() -> Iterator[list[Call]]:
    """Gives a list to which each call of a GT4Py program is added as it runs."""
    calls: list[Call] = []
    run: Callable[..., None] = Program.__call__

    def noted(program: Any, /, *args: Any, offset_provider: Any = None, **kwargs: Any) -> None:
        bound = inspect.signature(program.definition_stage.definition).bind(*args, **kwargs)
        calls.append(Call(program, dict(bound.arguments), offset_provider or {}))
        run(program, *args, offset_provider=offset_provider, **kwargs)

    with mock.patch.object(Program, "__call__", noted):
        yield calls


def paste(calls: list[Call], folder: Path) -> Call:
    """Returns one call that does what `calls` do. The same scalars are static, and equal fields are one parameter."""
    names: dict[object, str] = {}
    namespace: dict[str, Any] = {}
    arguments: dict[str, Any] = {}
    static: dict[str, list[Any]] = {}
    statements: list[str] = []
    for number, call in enumerate(calls):
        definition = call.program.definition_stage.definition
        types, renamed = typing.get_type_hints(definition), {}
        fixed = set().union(*(call.program._compiled_programs.argument_descriptor_mapping or {}).values())
        for name, value in call.arguments.items():
            key = (id(value), repr(types[name])) if isinstance(value, gtx.Field) else (number, name)
            own = renamed[name] = names.setdefault(key, f"{name}_{number}")
            arguments[own], namespace[f"type_of_{own}"] = value, types[name]
            static |= {own: [value]} if name in fixed else {}
        [function] = ast.parse(textwrap.dedent(inspect.getsource(definition))).body
        assert isinstance(function, ast.FunctionDef)
        body = function.body[ast.get_docstring(function) is not None :]
        for node in (node for statement in body for node in ast.walk(statement) if isinstance(node, ast.Name)):
            if node.id in definition.__globals__ and node.id not in renamed:
                value = definition.__globals__[node.id]
                renamed[node.id] = node.id if namespace.get(node.id, value) is value else f"{node.id}_{number}"
                namespace[renamed[node.id]] = value
            node.id = renamed.get(node.id, node.id)
        statements += map(ast.unparse, body)

    # GT4Py reads a program's source from its file.
    parameters = ", ".join(f"{name}: type_of_{name}" for name in arguments)
    (file := folder / "pasted.py").write_text("\n    ".join([f"def pasted({parameters}):", *statements]))
    definition = runpy.run_path(str(file), namespace)["pasted"]
    definition.__globals__.update(namespace)
    program = gtx.program(definition, backend=calls[0].program.backend, grid_type=gtx.GridType.UNSTRUCTURED)
    tables = {name: table for call in calls for name, table in call.offset_provider.items()}
    program.compile(offset_provider=tables, **static)
    return Call(program, arguments, tables)
