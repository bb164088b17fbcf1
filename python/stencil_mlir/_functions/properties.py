"""Finds out which arrays a record's property uses."""

import contextlib
import types
from collections.abc import Callable
from typing import Any

from . import objects

#: Tells whether an object's array, which it has under a name, may be used.
type _IsAllowed = Callable[[Any, str, Any], bool]


class _Probe:
    """Stands for a record as `self`, and notes the names of the arrays that are taken from it."""

    def __init__(self, record: Any, is_allowed: _IsAllowed, found: list[str]) -> None:
        self.__state = record, is_allowed, found

    def __getattr__(self, name: str) -> Any:
        record, is_allowed, found = self.__state
        member = getattr(type(record), name, None)
        if isinstance(member, property | types.FunctionType):
            return member.__get__(self)
        value = getattr(record, name)
        if objects.is_record(value):
            return _Probe(value, is_allowed, found)
        items = value.values() if isinstance(value, dict) else value if isinstance(value, tuple | list) else [value]
        found += [name for one in items if objects.is_array(one) and not is_allowed(record, name, one)]
        return value


def first_array(record: Any, name: str, is_allowed: _IsAllowed) -> str | None:
    """Returns the name of an array that a property uses and may not, or `None` if there is none."""
    found: list[str] = []
    if isinstance(getattr(type(record), name, None), property):
        with contextlib.suppress(Exception):  # The real evaluation follows, and reports its own errors.
            getattr(_Probe(record, is_allowed, found), name)
    return next(iter(found), None)
