"""Runs GT4Py's parser, and writes its IR (GTIR) as the JSON that `frontends/gtscript/src/syntax.rs` reads.

None of GT4Py's passes run. They take several times as long as the parser, and the importer does what they do.
"""

import json
from typing import Any, NamedTuple

from gt4py.cartesian.frontend.gtscript_frontend import GTScriptParser
from gt4py.cartesian.gtc import common, gtir

from . import _positions


class Parsed(NamedTuple):
    """All that is needed of a stencil once it has been parsed."""

    name: str
    json: str
    #: The source text of the definition and of the functions that it calls, by name.
    sources: dict[str, str]


def restore_externals(builder: Any) -> None:
    """Gives a definition back the constants and externals that it had when `builder` was made.

    GT4Py keeps them on the function. So any other stencil of that function replaces them before a lazy one is built.
    """
    info, captured = builder.definition._gtscript_, builder.caching.capture_externals()
    current = {
        name: value._gtscript_["canonical_ast"] if hasattr(value, "_gtscript_") else value
        for name, value in info["externals"].items()
    }
    if captured.keys() == current.keys() and all(captured[name] is current[name] for name in current):
        return
    constants = [name for name, value in info["nonlocals"].items() if not hasattr(value, "_gtscript_")]
    info["nonlocals"].update({name: captured[name] for name in constants if name in captured})
    info["externals"] = GTScriptParser.resolve_external_symbols(info["nonlocals"], info["imported"], builder.externals)


def parse(builder: Any) -> Parsed:
    stencil, positions = _positions.parse(builder)
    name = builder.options.name
    return Parsed(name, json.dumps(_Writer(positions).stencil(name, stencil)), dict(stencil.sources))


def _element(dtype: common.DataType) -> str | None:
    return None if dtype == common.DataType.AUTO else dtype.name.lower()


def _declaration(declared: Any) -> dict[str, Any]:
    axes, data = getattr(declared, "dimensions", None), getattr(declared, "data_dims", ())
    return {"name": declared.name, "element": _element(declared.dtype), "axes": axes, "data": list(map(int, data))}


def _bound(bound: common.AxisBound | None, missing: str) -> object:
    return missing if bound is None else {bound.level.value: int(bound.offset)}


def _literal(literal: gtir.Literal) -> str:
    text = str(getattr(literal.value, "value", literal.value))
    return {"true": "1", "false": "0"}.get(text.lower(), text)


class _Writer:
    """Numbers nodes as it meets them and writes them later, so that it needs no recursion."""

    def __init__(self, positions: _positions.Positions) -> None:
        self._positions = positions
        self._queue: list[Any] = []

    def stencil(self, name: str, stencil: gtir.Stencil) -> dict[str, Any]:
        loops = [self._loop(loop) for loop in stencil.vertical_loops]
        nodes = [(self._node(node), self._positions.of(getattr(node, "loc", None))) for node in self._queue]
        return {
            "name": name,
            "position": self._positions.of(stencil.loc),
            "files": self._positions.files,
            "parameters": [_declaration(parameter) for parameter in stencil.params],
            "loops": loops,
            "nodes": nodes,
        }

    def _number(self, node: Any) -> int:
        self._queue.append(node)
        return len(self._queue) - 1

    def _numbers(self, nodes: list[Any]) -> list[int]:
        return [self._number(node) for node in nodes]

    def _loop(self, loop: gtir.VerticalLoop) -> dict[str, Any]:
        limits = [
            {"fixed": _bound(end, "")} if isinstance(end, common.AxisBound) else {"computed": self._number(end.offset)}
            for end in (loop.interval.start, loop.interval.end)
        ]
        return {
            "order": loop.loop_order.value,
            "interval": limits,
            "temporaries": [_declaration(temporary) for temporary in loop.temporaries],
            "body": self._numbers(loop.body),
            "position": self._positions.of(loop.interval.loc or loop.loc),
        }

    def _node(self, node: Any) -> dict[str, Any]:
        # Comparing types is much faster than `isinstance` is for these classes.
        match type(node):
            case gtir.FieldAccess:
                return {"field": (node.name, *self._offset(node.offset), self._numbers(node.data_index))}
            case gtir.Literal:
                return {"literal": (_literal(node), _element(node.dtype))}
            case gtir.BinaryOp:
                return {"call": (node.op.value, self._numbers([node.left, node.right]))}
            case gtir.UnaryOp:
                return {"call": (node.op.value, [self._number(node.expr)])}
            case gtir.NativeFuncCall:
                return {"call": (node.func.value, self._numbers(node.args))}
            case gtir.ScalarAccess:
                return {"scalar": node.name}
            case gtir.ParAssignStmt:
                return {"assign": self._numbers([node.left, node.right])}
            case gtir.TernaryOp:
                return {"choice": self._numbers([node.cond, node.true_expr, node.false_expr])}
            case gtir.Cast:
                return {"cast": (_element(node.dtype), self._number(node.expr))}
            case gtir.IteratorAccess if node.name.value == "K":
                return {"level": _element(node.dtype)}
            case gtir.FieldIfStmt | gtir.ScalarIfStmt:
                otherwise = node.false_branch.body if node.false_branch else []
                return {"if": (self._number(node.cond), self._numbers(node.true_branch.body), self._numbers(otherwise))}
            case gtir.While:
                return {"while": (self._number(node.cond), self._numbers(node.body))}
            case gtir.HorizontalRestriction:
                ends = [(_bound(along.start, "low"), _bound(along.end, "high")) for along in node.mask.intervals]
                return {"region": (ends, self._numbers(node.body))}
        return {"unsupported": type(node).__name__}

    def _offset(self, offset: Any) -> tuple[tuple[int, int], dict[str, int]]:
        """Returns an access's offsets in I and J, and its level."""
        if type(offset) is common.CartesianOffset:
            return (int(offset.i), int(offset.j)), {"fixed": int(offset.k)}
        level = offset.k
        if isinstance(level, int):
            level = gtir.Literal(value=str(level), dtype=common.DataType.INT64)
        return (0, 0), {"absolute" if isinstance(offset, common.AbsoluteKIndex) else "relative": self._number(level)}
