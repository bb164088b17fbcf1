"""Describes a function in the form of `frontends/functions/src/syntax.rs`.

What cannot be compiled is described as refused, which is an error only if the front end reaches it.
"""

import ast
import functools
import inspect
import types
from typing import TYPE_CHECKING, Any

from . import objects, source
from .objects import Json

if TYPE_CHECKING:
    from .reading import Reading

_LONGEST_TEXT = 60
_A_LOOP = "write a `for` loop"
#: For each construct that cannot be compiled, what to write in its place.
_ADVICE: dict[type[ast.AST], str] = {
    ast.Slice: "only a bare `:` can, so write a loop over the indices",
    ast.ListComp: f"make an array with `np.zeros(n)`, and {_A_LOOP}",
    ast.GeneratorExp: _A_LOOP,
    ast.List: "write a tuple, or make an array with `np.zeros(n)`",
    ast.Dict: "use variables, or pass a dataclass",
    ast.Lambda: "define a function outside this one",
    ast.FunctionDef: "define it outside this function",
    ast.NamedExpr: "assign in a statement of its own",
    ast.Starred: "list the values one by one",
    ast.Try: "test for the case with `if`",
    ast.Match: "write `if` and `elif`",
    ast.Global: "return the value instead",
    ast.Nonlocal: "return the value instead",
    ast.Import: "import at the top of the file",
    ast.ImportFrom: "import at the top of the file",
    ast.LShift: "multiply by a power of 2",
    ast.RShift: "divide by a power of 2 with `//`",
    ast.MatMult: _A_LOOP,
    ast.In: "write `x == a or x == b`",
    ast.NotIn: "write `x != a and x != b`",
}


def describe(function: types.FunctionType, reading: "Reading") -> Json:
    code = reading.watch(lambda: function.__code__)
    node, count = source.definition(function), code.co_argcount + code.co_kwonlyargcount
    variables = list(dict.fromkeys(code.co_varnames + code.co_cellvars))
    writer = _Writer(function, reading, variables)
    reading.watch(lambda: function.__defaults__)
    reading.watch(lambda: function.__kwdefaults__)
    parameters = inspect.signature(function, follow_wrapped=False).parameters
    defaults = [(name, parameters[name].default) for name in variables[:count]]
    if node.args.vararg or node.args.kwarg:
        body = [_at(node, {"Refused": f"`{node.name}` takes `*` or `**` arguments; name each of its parameters"})]
    else:
        body = writer.statements(node.body)
    return {
        "name": node.name,
        "file": code.co_filename.encode(errors="replace").decode(),
        "at": [node.lineno, node.col_offset + 1],
        "variables": variables,
        "defaults": [None if x is inspect.Parameter.empty else reading.describe(x, name) for name, x in defaults],
        "positional": code.co_argcount,
        "body": body,
    }


def _at(node: ast.stmt | ast.expr, kind: Json) -> Json:
    return {"at": [node.lineno, node.col_offset + 1], "kind": kind}


def _text(node: ast.AST) -> str:
    text = ast.unparse(node).partition("\n")[0]
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 3] + "..."


def _refusal(node: ast.AST, cause: ast.AST | None = None) -> Json:
    advice = _ADVICE.get(type(cause or node), "use only numbers, arrays, tuples, branches, loops and calls")
    return {"Refused": f"`{_text(node)}` cannot be compiled; {advice}"}


class _Writer:
    def __init__(self, function: types.FunctionType, reading: "Reading", variables: list[str]) -> None:
        self._function, self._reading, self._variables = function, reading, variables

    def statements(self, nodes: list[ast.stmt]) -> list[Json]:
        return [_at(node, kind) for node in nodes if (kind := self._statement(node))]

    def _statement(self, node: ast.stmt) -> Json | None:
        expression, statements = self._expression, self.statements
        match node:
            case ast.Pass() | ast.Expr(ast.Constant()) | ast.AnnAssign(value=None):
                return None
            case ast.Expr(ast.Call() as call) if self._is_for_debugging(call):
                self._reading.skipped.append((_text(call.func), self._function.__code__.co_filename, node.lineno))
                # The arguments may call functions that write to arrays.
                calls = [one for one in ast.walk(call) if isinstance(one, ast.Call) and self._calls_a_function(one)]
                return calls and {"Refused": f"`{_text(call)}` calls a function; assign its result first"} or None
            case ast.Expr(value):
                return {"Evaluate": expression(value)}
            case ast.Assign(targets, value):
                return {"Assign": [[self._target(target) for target in targets], expression(value)]}
            case ast.AnnAssign(target, _, ast.expr() as value):
                return {"Assign": [[self._target(target)], expression(value)]}
            case ast.AugAssign(target, operator, value):
                return {"Update": expression(ast.copy_location(ast.BinOp(target, operator, value), node))}
            case ast.If(test, body, orelse):
                return {"If": [expression(test), statements(body), statements(orelse)]}
            case ast.While(orelse=[_, *_]) | ast.For(orelse=[_, *_]):
                return {"Refused": "a loop's `else` cannot be compiled; set a flag before `break`"}
            case ast.While(test, body):
                return {"While": [expression(test), statements(body)]}
            case ast.For(target, source, body):
                return {"For": [self._target(target), expression(source), statements(body)]}
            case ast.Break() | ast.Continue():
                return type(node).__name__
            case ast.Return(value):
                return {"Return": expression(value or ast.copy_location(ast.Constant(None), node))}
            case ast.Assert(test):
                return {"Assert": [expression(test), f"`{ast.unparse(node)}` failed"]} if __debug__ else None
            case ast.Raise():
                return {"Raise": f"the function reached `{ast.unparse(node)}`"}
        return _refusal(node)

    def _is_for_debugging(self, call: ast.Call) -> bool:
        return any(value is print or value is breakpoint for value in self._outer(call.func))

    def _calls_a_function(self, call: ast.Call) -> bool:
        values = (getattr(value, "_python_function", value) for value in self._outer(call.func))
        return any(isinstance(value, types.FunctionType) for value in values)

    def _target(self, node: ast.expr) -> Json:
        if isinstance(node, ast.List | ast.Tuple):
            return _at(node, {"Tuple": [self._target(one) for one in node.elts]}) | {"text": _text(node)}
        return self._expression(node)

    def _outer(self, node: ast.expr) -> list[Any]:
        """Returns the value of a global name, or of a chain of its attributes, in a list. For other nodes it is empty."""
        match node:
            case ast.Name(name) if name not in self._variables:
                return [self._reading.name(self._function, name)]
            case ast.Attribute(base, name):
                owners = [one for one in self._outer(base) if not objects.is_array(one)]
                return [self._reading.attribute(one, name) if self._reading.exists(one) else one for one in owners]
        return []

    def _expression(self, node: ast.expr) -> Json:
        return _at(node, self._kind(node)) | {"text": _text(node)}

    def _kind(self, node: ast.expr) -> Json:
        expression = self._expression
        for value in self._outer(node):
            if not self._reading.exists(value):
                return {"Refused": f"`{_text(node)}` is not defined"}
            return {"Object": self._reading.describe(value, _text(node))}
        match node:
            case ast.Name(name):
                return {"Variable": self._variables.index(name)}
            case ast.Constant(value):
                return {"Object": self._reading.describe(value, "")}
            case ast.Tuple(items):
                return {"Tuple": [expression(item) for item in items]}
            case ast.Attribute(base, name):
                self._reading.attributes.add(name)
                return {"Attribute": [expression(base), name]}
            case ast.Subscript(base, index):
                indices = index.elts if isinstance(index, ast.Tuple) else [index]
                if any(isinstance(one, ast.Slice) and (one.lower or one.upper or one.step) for one in indices):
                    return _refusal(node, ast.Slice())
                described = [None if isinstance(one, ast.Slice) else expression(one) for one in indices]
                return {"Subscript": [expression(base), described]}
            case ast.UnaryOp(ast.Not(), operand):
                return {"Not": expression(operand)}
            case ast.UnaryOp(operator, operand):
                return {"Unary": [type(operator).__name__, expression(operand)]}
            case ast.BinOp(left, binary, right):
                if type(binary) in _ADVICE:
                    return _refusal(node, binary)
                return {"Binary": [type(binary).__name__, expression(left), expression(right)]}
            case ast.BoolOp(logical, values):

                def combine(left: Json, right: Json) -> Json:
                    return _at(node, {"Logical": [isinstance(logical, ast.Or), left, right]}) | {"text": _text(node)}

                return functools.reduce(combine, map(expression, values))["kind"]
            case ast.Compare(first, relations, rest):
                if refused := [relation for relation in relations if type(relation) in _ADVICE]:
                    return _refusal(node, refused[0])
                chain = [[type(relation).__name__, expression(right)] for relation, right in zip(relations, rest)]
                return {"Compare": [expression(first), chain]}
            case ast.IfExp(test, body, orelse):
                return {"Choice": [expression(test), expression(body), expression(orelse)]}
            case ast.Call(callee, positional, keywords):
                if any(keyword.arg is None for keyword in keywords):
                    return _refusal(node, ast.Starred(callee))
                arguments = [(None, one) for one in positional] + [(one.arg, one.value) for one in keywords]
                return {"Call": [expression(callee), [[key, expression(one)] for key, one in arguments]]}
        return _refusal(node)
