"""Writes GTIR as the JSON that `gtir/src/syntax.rs` reads."""

import json
from typing import Any

from gt4py.next import common
from gt4py.next.iterator import ir
from gt4py.next.otf.definitions import CompilableProgramDef
from gt4py.next.type_system import type_specifications as ts

VERSION = 1


def to_json(compilable: CompilableProgramDef) -> str:
    program, args = compilable.data, compilable.args
    types = [*args.args, *args.kwargs.values()]
    tables = sorted(args.offset_provider_type.items())
    return json.dumps(
        {
            "version": VERSION,
            "name": program.id,
            "params": [(param.id, _type(kind)) for param, kind in zip(program.params, types, strict=True)],
            "tables": [
                _table(name, table) for name, table in tables if isinstance(table, common.NeighborConnectivityType)
            ],
            "column_axis": args.column_axis and _dimension(args.column_axis),
            "functions": [(function.id, _tree(function)) for function in program.function_definitions],
            "body": _tree(program),
        },
        check_circular=False,
    )


def _dimension(dim: common.Dimension | ir.AxisLiteral) -> tuple[str, str]:
    return dim.value, dim.kind.value


def _type(kind: ts.TypeSpec) -> dict[str, Any]:
    match kind:
        case ts.ScalarType(shape=None) if kind.kind != ts.ScalarKind.STRING:
            return {"scalar": str(kind)}
        case ts.FieldType(dtype=ts.ScalarType(shape=None)):
            return {"field": ([_dimension(dim) for dim in kind.dims], str(kind.dtype))}
        case ts.TupleType() | ts.NamedCollectionType():
            return {"tuple": [_type(member) for member in kind.types]}
    return {"unsupported": str(kind)}


def _table(name: str, table: common.NeighborConnectivityType) -> dict[str, Any]:
    return {
        "name": name,
        "source": _dimension(table.source_dim),
        "local": _dimension(table.neighbor_dim),
        "target": _dimension(table.codomain),
        "width": int(table.max_neighbors),
        "skip": table.has_skip_values,
    }


def _tree(root: ir.Node) -> dict[str, Any]:
    """Lists the nodes breadth first, as lets can nest deeper than Python recurses."""
    queue: list[Any] = [root]
    files: dict[str, int] = {}
    nodes: list[tuple[Any, Any]] = []

    def number(child: Any) -> int:
        queue.append(child)
        return len(queue) - 1

    for node in queue:
        encoded: Any
        # `isinstance` is slow for these classes, and the tree is walked even when its code is in the cache.
        match type(node):
            case ir.SymRef:
                nodes.append(({"ref": node.id}, None))
                continue
            case ir.FunCall:
                encoded = {"call": (number(node.fun), [number(arg) for arg in node.args])}
            case ir.Lambda | ir.FunctionDefinition:
                encoded = {"lambda": ([param.id for param in node.params], number(node.expr))}
            case ir.Literal if "scalar" in (kind := _type(node.type)):
                encoded = {"literal": (node.value, kind["scalar"])}
            case ir.AxisLiteral:
                encoded = {"axis": _dimension(node)}
            case ir.CartesianOffset:
                encoded = {"cartesian_offset": (_dimension(node.domain), _dimension(node.codomain))}
            case ir.OffsetLiteral:
                encoded = {"named_offset": node.value} if isinstance(node.value, str) else {"distance": int(node.value)}
            case ir.InfinityLiteral:
                encoded = "infinity"
            case ir.SetAt:
                encoded = {"set_at": (number(node.expr), number(node.domain), number(node.target))}
            case ir.IfStmt:
                encoded = {"if": (number(node.cond), number(node.true_branch), number(node.false_branch))}
            case ir.Program:
                encoded = {"block": [number(statement) for statement in (*node.declarations, *node.body)]}
            case _ if isinstance(node, list):
                encoded = {"block": [number(statement) for statement in node]}
            case other:
                encoded = {"unsupported": other.__name__}
        place = getattr(node, "location", None)
        nodes.append(
            (encoded, place and (files.setdefault(place.filename or "", len(files)), place.line, place.column))
        )
    return {"files": list(files), "nodes": nodes}
