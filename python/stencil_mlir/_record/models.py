"""Python's own functions that call other functions or compare objects, written out so that they can be traced."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any


def any_(items: Iterable[Any]) -> bool:
    for item in items:
        if item:
            return True
    return False


def all_(items: Iterable[Any]) -> bool:
    return not any(not item for item in items)


def map_(function: Callable[..., Any], *iterables: Iterable[Any]) -> Iterator[Any]:
    return (function(*items) for items in zip(*iterables))


def filter_(function: Callable[[Any], Any] | None, items: Iterable[Any]) -> Iterator[Any]:
    return (item for item in items if (item if function is None else function(item)))


def reduce(function: Callable[[Any, Any], Any], items: Iterable[Any], *initial: Any) -> Any:
    rest = iter(items)
    result = initial[0] if initial else next(rest)
    for item in rest:
        result = function(result, item)
    return result


def accumulate(
    items: Iterable[Any], func: Callable[[Any, Any], Any] | None = None, *, initial: Any = None
) -> Iterator[Any]:
    totals = [] if initial is None else [initial]
    yield from totals
    for item in items:
        totals = [(totals[0] + item if func is None else func(totals[0], item)) if totals else item]
        yield totals[0]


def order(keys: list[Any], reverse: bool) -> list[int]:
    """Returns the indices that sort `keys`. It is called, and not traced."""
    return sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse)


def sorted_(items: Iterable[Any], key: Callable[[Any], Any] | None = None, reverse: bool = False) -> list[Any]:
    values = list(items)
    return [values[index] for index in order([key(item) for item in values] if key else values, reverse)]


def sort(items: list[Any], key: Callable[[Any], Any] | None = None, reverse: bool = False) -> None:
    items[:] = sorted_(items, key, reverse)


def best(choose: Callable[[list[Any]], Any], items: Iterable[Any], key: Callable[[Any], Any]) -> Any:
    """Does what `min` or `max` does with a key."""
    values = list(items)
    keys = [key(item) for item in values]
    return values[keys.index(choose(keys))]


def by_index(sequence: Any) -> Iterator[Any]:
    index = 0
    while True:
        try:
            item = sequence[index]
        except IndexError:
            return
        yield item
        index += 1


def contains(items: Iterable[Any], wanted: Any) -> bool:
    return any(item is wanted or item == wanted for item in items)


def index(items: Iterable[Any], wanted: Any) -> int:
    for number, item in enumerate(items):
        if item is wanted or item == wanted:
            return number
    raise ValueError("the item is not in the sequence")


def count(items: Iterable[Any], wanted: Any) -> int:
    return len([item for item in items if item is wanted or item == wanted])


def remove(items: list[Any], wanted: Any) -> None:
    del items[index(items, wanted)]


def are_equal(left: Any, right: Any) -> bool:
    return len(left) == len(right) and all(a is b or a == b for a, b in zip(left, right))


def differs(left: Any, right: Any) -> Any:
    equal = left.__eq__(right)
    return equal if equal is NotImplemented else not equal


def with_default(mapping: Any, key: Any) -> Any:
    """Does what `defaultdict.__missing__` does."""
    if mapping.default_factory is None:
        raise KeyError(key)
    mapping[key] = mapping.default_factory()
    return mapping[key]
