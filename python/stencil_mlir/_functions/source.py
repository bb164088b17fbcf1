"""Finds a function's syntax tree, and makes sure that it is the code which Python runs."""

import ast
import dis
import functools
import linecache
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType

from .._errors import CompileError

#: The instructions that depend on what else the file holds.
_INCIDENTAL = {"EXTENDED_ARG", "NOP", "PUSH_NULL"}


def remember(function: FunctionType) -> str:
    """Returns the text of a function's file. Later calls get the same text, even if the file has changed."""
    return "".join(linecache.getlines(function.__code__.co_filename, function.__globals__))


def definition(function: FunctionType) -> ast.FunctionDef:
    code = function.__code__
    if (found := _find(remember(function), code)) is None:
        linecache.checkcache(code.co_filename)
        found = _find(remember(function), code)
    if found is not None:
        return found
    if code.co_name == "<lambda>":
        problem = "a lambda cannot be compiled; write it with `def`"
    elif remember(function):
        problem = f"the file no longer holds `{code.co_name}` as it was imported; import it again"
    else:
        problem = f"the source of `{code.co_name}` cannot be found; put it into a file or a notebook's cell"
    raise CompileError(f"{code.co_filename}:{code.co_firstlineno}:1: error: {problem}")


def _find(text: str, code: CodeType) -> ast.FunctionDef | None:
    node, compiled = _definitions(text).get((code.co_name, code.co_firstlineno), (None, None))
    # pytest rewrites the code of assertions.
    is_rewritten = "@pytest_ar" in code.co_names
    return node if compiled and (is_rewritten or _instructions(compiled) == _instructions(code)) else None


@functools.lru_cache(maxsize=16)
def _definitions(text: str) -> dict[tuple[str, int], tuple[ast.FunctionDef, CodeType | None]]:
    """Returns the tree and the code of each function in a file, by its name and first line."""
    try:
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            tree = ast.parse(text)
            module = compile(tree, "<column>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except SyntaxError:
        return {}
    codes = {(code.co_name, code.co_firstlineno): code for code in _nested(module)}
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    nodes = {(node.name, min([node.lineno, *(one.lineno for one in node.decorator_list)])): node for node in functions}
    return {key: (node, codes.get(key)) for key, node in nodes.items()}


def _nested(code: CodeType) -> Iterator[CodeType]:
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield inner
            yield from _nested(inner)


def _instructions(code: CodeType) -> list[object]:
    def operand(one: dis.Instruction) -> str | None:
        return None if one.opcode in dis.hasjrel or isinstance(one.argval, CodeType) else repr(one.argval)

    kept = (one for one in dis.get_instructions(code) if one.opname not in _INCIDENTAL)
    return [(one.opname, operand(one), one.positions) for one in kept]
