"""Python's rules for getting, setting and deleting attributes, applied to nodes."""

import collections
import enum
import functools
import types
from typing import Any

from .._errors import RecordError
from . import arrays, calls
from .graph import MISSING, Graph, Method, Node, Raised, Role
from .heap import CLASS, SLOT, items_of
from .kinds import LIBRARIES, Kind, package_of

_IMMUTABLE_TYPE = 1 << 8
_C_FIELDS = (types.MemberDescriptorType, types.GetSetDescriptorType)
_TUPLE_FIELD = type(vars(collections.namedtuple("Pair", "first"))["first"])
#: The built-in types whose attributes follow the usual rules, although they list their own `__getattribute__`.
_ORDINARY = (
    *(object, list, dict, set, tuple, collections.deque, collections.defaultdict, types.SimpleNamespace),
    *(functools.partial, types.FunctionType, property, classmethod, staticmethod),
)


class NeedsPlainCall(RecordError):
    """The function cannot be traced yet, but can be once a plain call has filled a cache."""


class CacheToFill(Exception):
    """The function needs a cached property before it has touched a field, so plain Python can compute that at once.

    The arguments are the object, the property's name, and the function's writes so far.
    """


def bind(g: Graph, function: Node, owner: Node) -> Node:
    return g.assemble(types.MethodType, [function, owner], {"__func__": function, "__self__": owner})


def look_up(g: Graph, cls: type, name: str, after: type | None = None) -> Node | None:
    """Returns a class attribute, from the bases that follow `after` if that is given."""
    for base in cls.__mro__[cls.__mro__.index(after) + 1 if after else 0 :]:
        if base.__flags__ & _IMMUTABLE_TYPE:
            found = g.constant(base.__dict__.get(name, MISSING))
        else:
            found = g.heap.read(g.constant(base), CLASS, name, f".{name}")
        if found.value is not MISSING:
            return found
    return None


def special(g: Graph, owner: Node, name: str) -> Node | None:
    """Returns a method such as `__enter__`, which Python looks up on the type."""
    if owner.kind is not Kind.OBJECT and owner.kind is not Kind.TUPLE:
        return get(g, owner, name) if owner.kind is Kind.UNKNOWN or hasattr(type(owner.value), name) else None
    found = look_up(g, g.type_of(owner), name)
    return found and _through(g, found, owner, type(owner.value), name)


def get(g: Graph, owner: Node, name: str) -> Node:
    value = owner.value
    if owner.kind is Kind.UNKNOWN:
        return g.late(Role.VALUE, getattr, owner, g.constant(name), touches=None)
    if owner.kind is Kind.ARRAY:
        return arrays.attribute(g, owner, name)
    if owner.kind is Kind.ITERATOR:
        return bind(g, g.constant(Method(name)), owner)
    if owner.kind is Kind.METHOD:
        is_part = name in ("__func__", "__self__")
        return g.heap.part(owner, name) if is_part else get(g, g.heap.part(owner, "__func__"), name)
    if isinstance(value, types.ModuleType) and package_of_module(value) not in LIBRARIES:
        found = g.heap.item(g.early(vars, owner, is_read=True), name)
        return found if found.value is not MISSING else g.early(getattr, owner, g.constant(name), is_read=True)
    if isinstance(value, type) and package_of(value) not in LIBRARIES and not value.__flags__ & _IMMUTABLE_TYPE:
        return _get_of_class(g, owner, name)
    if owner.kind in (Kind.VALUE, Kind.PINNED):
        return _get_natively(g, owner, name)
    try:
        return _get_with_hook(g, owner, name)
    except Raised as raised:
        hook = special(g, owner, "__getattr__") if isinstance(raised.exception.value, AttributeError) else None
        if hook is None:
            raise
    return calls.call(g, hook, [g.constant(name)], {})


def package_of_module(module: types.ModuleType) -> str:
    return module.__name__.partition(".")[0]


def _get_natively(g: Graph, owner: Node, name: str) -> Node:
    cls = g.type_of(owner)
    member = next((base.__dict__[name] for base in cls.__mro__ if name in base.__dict__), None)
    code = member.fget if isinstance(member, property) else member
    is_users = isinstance(code, types.FunctionType) and package_of(code) not in (*LIBRARIES, "stencil_mlir", "enum")
    if is_users and isinstance(owner.value, enum.Enum | int | float | str):
        return _through(g, look_up(g, cls, name) or g.constant(member), owner, cls, name)
    if (
        callable(member)
        and hasattr(type(member), "__get__")
        and not isinstance(member, staticmethod)
        and not isinstance(owner.value, type | types.ModuleType)
    ):
        return bind(g, g.constant(Method(name)), owner)
    if isinstance(owner.value, type) and isinstance(getattr(owner.value, name, None), types.BuiltinMethodType):
        return g.constant(getattr(owner.value, name))
    if owner.is_opaque:
        return calls.compute(g, getattr, owner, g.constant(name))
    is_immutable = owner.kind is Kind.VALUE and not hasattr(owner.value, "__dict__")
    node = g.early(getattr, owner, g.constant(name), is_read=not is_immutable)
    node.origins += [] if node.is_fixed or node.origins else [(owner, f".{name}")]
    return node


def _get_of_class(g: Graph, owner: Node, name: str) -> Node:
    is_metaclass_field = isinstance(type.__dict__.get(name), _C_FIELDS)
    found = None if is_metaclass_field or isinstance(owner.value, enum.EnumType) else look_up(g, owner.value, name)
    if found is None:
        return g.early(getattr, owner, g.constant(name), is_read=True)
    return _through(g, found, None, owner.value, name)


def _get_with_hook(g: Graph, owner: Node, name: str) -> Node:
    hook = look_up(g, g.type_of(owner), "__getattribute__")
    if hook is not None and isinstance(hook.value, types.FunctionType):
        return calls.call(g, hook, [owner, g.constant(name)], {})
    return get_ordinarily(g, owner, name)


def get_ordinarily(g: Graph, owner: Node, name: str) -> Node:
    """Does what `object.__getattribute__` does."""
    cls = g.type_of(owner)
    if name == "__class__":
        return g.constant(cls)
    if owner.parts is not None and name in owner.parts:
        return owner.parts[name]
    if name == "__dict__" and (attributes := g.heap.attributes(owner)) is not None:
        return attributes
    found = look_up(g, cls, name)
    if found is None or not _is_data_descriptor(found):
        attributes = g.heap.attributes(owner)
        if attributes is not None and (own := g.heap.item(attributes, name)).value is not MISSING:
            return own
    if found is None:
        _require_ordinary(g, cls, cls.__getattribute__)
        g.fail(AttributeError(f"{cls.__name__!r} object has no attribute {name!r}"))
    return _through(g, found, owner, cls, name)


def get_from_base(g: Graph, after: type, owner: Node, name: str) -> Node:
    """Does what `super(after, owner).name` does."""
    is_class = isinstance(owner.value, type) and issubclass(owner.value, after)
    cls = owner.value if is_class else g.type_of(owner)
    found = look_up(g, cls, name, after) or g.fail(AttributeError(f"'super' object has no attribute {name!r}"))
    return _through(g, found, None if is_class else owner, cls, name)


def _is_data_descriptor(node: Node) -> bool:
    return hasattr(type(node.value), "__set__") or hasattr(type(node.value), "__delete__")


def _require_ordinary(g: Graph, cls: type, hook: Any) -> None:
    if getattr(hook, "__objclass__", object) not in _ORDINARY:
        g.refuse(f"a recording cannot follow the attributes of a {cls.__name__}")


def _through(g: Graph, member: Node, owner: Node | None, cls: type, name: str) -> Node:
    """Applies the descriptor protocol to a class attribute, for an instance or else for the class."""
    descriptor = member.value
    getter = getattr(type(descriptor), "__get__", None)
    if getter is None:
        return member
    if getter is staticmethod.__get__:
        return g.heap.part(member, "__func__")
    if getter is classmethod.__get__:
        return bind(g, g.heap.part(member, "__func__"), g.constant(cls))
    if isinstance(descriptor, types.ClassMethodDescriptorType):
        return g.constant(descriptor.__get__(None, cls))
    is_cache = type(descriptor) is functools.cached_property
    if isinstance(getter, types.FunctionType) and not is_cache and member.kind is Kind.OBJECT:
        return calls.call(g, g.constant(getter), [member, owner or g.constant(None), g.constant(cls)], {})
    if owner is None:
        return member
    if getter is property.__get__:
        return _get_property(g, member, owner, name)
    if is_cache:
        return _fill_cache(g, member, owner, name)
    if isinstance(descriptor, _TUPLE_FIELD):
        return g.heap.members(owner)[descriptor.__reduce__()[1][0]]
    if isinstance(descriptor, _C_FIELDS):
        found = g.heap.read(owner, SLOT, descriptor, f".{name}")
        if found.value is MISSING and owner.allocation is not None and hasattr(owner.value, name):
            return g.constant(getattr(owner.value, name))
        return found if found.value is not MISSING else g.fail(AttributeError(f"there is no attribute {name!r}"))
    if not callable(descriptor):
        g.refuse(f"a recording cannot follow `{name}`, which is a {type(descriptor).__name__}")
    return bind(g, member, owner)


def _get_property(g: Graph, member: Node, owner: Node, name: str) -> Node:
    found = calls.call(g, g.heap.part(member, "fget"), [owner], {})
    # Users know a private attribute by the property that returns it.
    attributes = g.heap.attributes(owner) if owner.kind is Kind.OBJECT else None
    found.origins[:] = [
        (holder, f".{name}" if holder is attributes and step.startswith("._") else step)
        for holder, step in found.origins
    ]
    return found


def _fill_cache(g: Graph, member: Node, owner: Node, name: str) -> Node:
    """Computes a `cached_property`. Such a property often builds programs or fields, which cannot be traced."""
    earlier = list(g.timeline)
    try:
        value = calls.call(g, get(g, member, "func"), [owner], {})
    except RecordError as error:
        if owner.allocation is None and all(isinstance(one, Node) and one.role is Role.WRITE for one in earlier):
            raise CacheToFill(owner.value, name, earlier) from None
        raise NeedsPlainCall(f"{error}\nnote: use the cached property `{name}` once before the step") from None
    put_ordinarily(g, owner, name, value)
    return value


def put(g: Graph, owner: Node, name: str, value: Node) -> None:
    """Sets an attribute, or deletes it if `value` is `MISSING`."""
    is_deletion = value.value is MISSING
    if isinstance(owner.value, types.ModuleType) and package_of_module(owner.value) not in LIBRARIES:
        attributes = g.early(vars, owner, is_read=True)
        g.heap.write(attributes, items_of(attributes), name, value)
    elif isinstance(owner.value, type) and type(owner.value).__setattr__ is type.__setattr__:
        g.heap.write(g.constant(owner.value), CLASS, name, value)
    elif isinstance(owner.value, BaseException) and name == "__traceback__":
        pass  # The exceptions of a trace have no tracebacks.
    elif owner.kind is not Kind.OBJECT or isinstance(owner.value, types.FunctionType) and name.startswith("__"):
        g.refuse(f"a recording cannot change `{name}` of a {type(owner.value).__name__}")
    elif (hook := special(g, owner, "__delattr__" if is_deletion else "__setattr__")) is not None:
        calls.call(g, hook, [g.constant(name), *[value][: not is_deletion]], {})


def put_ordinarily(g: Graph, owner: Node, name: str, value: Node) -> None:
    """Does what `object.__setattr__` or `object.__delattr__` does."""
    cls, is_deletion = g.type_of(owner), value.value is MISSING
    found, values = look_up(g, cls, name), [owner, value][: 1 if is_deletion else 2]
    if found is not None and isinstance(found.value, property):
        setter = g.heap.part(found, "fdel" if is_deletion else "fset")
        if setter.value is None:
            g.fail(AttributeError(f"property {name!r} cannot be changed"))
        calls.call(g, setter, values, {})
    elif (
        found is not None
        and isinstance(found.value, types.MemberDescriptorType)
        and "__slots__" in vars(found.value.__objclass__)
    ):
        g.heap.write(owner, SLOT, found.value, value)
    elif found is not None and _is_data_descriptor(found):
        setter_of_type = special(g, found, "__delete__" if is_deletion else "__set__")
        if setter_of_type is None or found.kind is not Kind.OBJECT:
            g.refuse(f"a recording cannot change `{name}` of a {cls.__name__}")
        calls.call(g, setter_of_type, values, {})
    else:
        attributes = g.heap.attributes(owner)
        if attributes is None or is_deletion and g.heap.item(attributes, name).value is MISSING:
            g.fail(AttributeError(f"{cls.__name__!r} object has no attribute {name!r}"))
        g.heap.write(attributes, items_of(attributes), name, value)
