"""What the user has declared about a recorded function."""

import dataclasses
import types
from collections.abc import Callable, Sequence
from typing import Any

from .graph import Graph, Node, Place
from .kinds import Kind


@dataclasses.dataclass(frozen=True)
class Declarations:
    #: The place where the function is defined.
    place: Place
    host: tuple[Any, ...]
    skip: tuple[Any, ...]
    scratch: tuple[Any, ...]
    #: The places and names of integer arguments that have been seen to change, and so are not compiled in.
    varying: set[tuple[Place, str]] = dataclasses.field(default_factory=set)
    #: For an export, a function that gives the form of a GT4Py program that takes its sizes at run time.
    generalize: Callable[[Any, dict[str, Any]], Any] | None = None


def is_declared(g: Graph, declared: Sequence[Any], callee: Node, args: list[Node]) -> bool:
    """Returns whether a call is of one of these functions or objects, or of a method of these objects or classes."""
    owner = args[0] if args and args[0].kind in (Kind.OBJECT, Kind.PINNED) else None
    is_method = owner is not None and _is_method(callee.value, type(owner.value))
    for one in declared:
        if isinstance(one, types.MethodType | types.BuiltinMethodType) and not isinstance(
            one.__self__, types.ModuleType
        ):
            matches = is_method and owner is not None and owner.value is one.__self__
            found = [callee, *args[:1]] if matches and _name(callee.value) == one.__name__ else []
            found = [callee] if callee.value is one else found
        elif isinstance(one, type) and callee.value is not one:
            is_instance = (
                isinstance(callee.value, one) or is_method and owner is not None and isinstance(owner.value, one)
            )
            if is_instance:
                return True
            found = []
        else:
            found = [callee] if callee.value is one else args[:1] if is_method and args[0].value is one else []
        if found:
            for node in found:
                g.fix(node)
            return True
    return False


def _name(function: Any) -> Any:
    return getattr(function, "__name__", None) or getattr(function, "name", None)


def _is_method(function: Any, cls: type) -> bool:
    name = _name(function)
    return isinstance(name, str) and hasattr(cls, name)
