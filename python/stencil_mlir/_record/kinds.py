"""Sorts Python's values by how a recording has to treat them."""

import datetime
import decimal
import enum
import fractions
import functools
import logging
import sys
import types
from typing import Any

import numpy as np

from .._compile import Compiled, Table
from .._functions.function import Function


class Kind(enum.Enum):
    #: Immutable data, such as a number. A replay may meet another value of the same type.
    VALUE = enum.auto()
    #: Something that is known by its identity, such as a class or a program. A replay must meet the same one.
    PINNED = enum.auto()
    TUPLE = enum.auto()
    METHOD = enum.auto()
    #: An array or a field. Its elements are unknown until the step runs.
    ARRAY = enum.auto()
    #: Any other object, whose attributes or items the recording follows.
    OBJECT = enum.auto()
    #: An iterator that the function has made, and that exists only while it is traced.
    ITERATOR = enum.auto()
    #: The result of something that is not run while the function is traced.
    UNKNOWN = enum.auto()


_VALUES = (
    *(int, float, complex, str, bytes, range, slice, frozenset, BaseException, decimal.Decimal, fractions.Fraction),
    *(datetime.date, datetime.time, datetime.timedelta, np.number, np.bool_, np.datetime64, np.dtype, np.finfo),
)
_PINNED = (
    *(type, enum.Enum, logging.Logger, np.ufunc, Compiled, Function, Table, types.UnionType, types.GenericAlias),
    *(types.NoneType, types.EllipsisType, types.NotImplementedType, types.ModuleType, types.CodeType),
    *(types.BuiltinFunctionType, types.MethodWrapperType, types.WrapperDescriptorType, types.MethodDescriptorType),
    *(types.ClassMethodDescriptorType, types.GetSetDescriptorType, types.MemberDescriptorType),
)
#: The packages whose functions a recording calls, where it follows those of any other package line by line.
LIBRARIES = ("numpy", "cupy", "gt4py")


class Opaque:
    """The base of the recording's own markers and functions, which are known by their identity."""


def is_instance(value: object, module: str, *names: str) -> bool:
    """Does what `isinstance` does for classes of a module that may not have been imported."""
    return _is_subclass(type(value), module, *names)


def _is_subclass(cls: type, module: str, *names: str) -> bool:
    return module in sys.modules and any(getattr(sys.modules[module], name) in cls.__mro__ for name in names)


def is_gt4py_field(value: object) -> bool:
    return is_instance(value, "gt4py.next.embedded.nd_array_field", "NdArrayField")


def package_of(value: Any) -> str:
    """Returns the top-level package that defines a function or a class."""
    module = getattr(value, "__module__", None) or type(value).__module__
    return module.partition(".")[0] if isinstance(module, str) else ""


def kind_of(value: object) -> Kind:
    if type(value) is types.FunctionType:
        return Kind.PINNED if package_of(value) in LIBRARIES else Kind.OBJECT
    cls: Any = type(value)
    return kind_of_instances(cls)


@functools.lru_cache(maxsize=1024)
def kind_of_instances(cls: type) -> Kind:
    is_table = _is_subclass(cls, "gt4py.next.embedded.nd_array_field", "NdArrayConnectivityField")
    is_stencil = _is_subclass(cls, "gt4py.cartesian.stencil_object", "StencilObject")
    if issubclass(cls, (*_PINNED, Opaque)) or is_table or is_stencil:
        return Kind.PINNED
    if issubclass(cls, _VALUES):
        return Kind.VALUE
    if cls is types.MethodType:
        return Kind.METHOD
    is_only_on_device = hasattr(cls, "__cuda_array_interface__") and not hasattr(cls, "__array_interface__")
    is_field = _is_subclass(cls, "gt4py.next.embedded.nd_array_field", "NdArrayField")
    if hasattr(cls, "__dlpack__") or is_only_on_device or is_field or _is_subclass(cls, "xarray", "DataArray"):
        return Kind.ARRAY
    if cls.__module__ == "gt4py.next.common":
        return Kind.VALUE
    if package_of(cls) in LIBRARIES or cls.__module__.startswith(("stencil_mlir.gt4py.", "stencil_mlir.cartesian.")):
        return Kind.PINNED
    return Kind.TUPLE if issubclass(cls, tuple) else Kind.OBJECT


def is_table(value: object) -> bool:
    return isinstance(value, Table) or is_instance(
        value, "gt4py.next.embedded.nd_array_field", "NdArrayConnectivityField"
    )


def is_number(value: object) -> bool:
    return isinstance(value, int | float | np.integer | np.floating | np.bool_) and not isinstance(value, enum.Enum)


def same(a: Any, b: Any) -> bool:
    """Returns whether two values cannot be told apart. So a NaN is the same as a NaN, and 0.0 is not -0.0."""
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, float | complex | np.inexact):
        return repr(a) == repr(b)
    return kind_of(a) is Kind.VALUE and bool(a == b)
