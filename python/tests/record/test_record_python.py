"""A recording follows Python's own rules. These tests need only NumPy, so that they run on each version of Python."""

import abc
import collections
import contextlib
import dataclasses
import datetime
import enum
import functools
import itertools
import math
import operator
import os
import typing

import numpy as np
import pytest
from record_helpers import agrees, axpy, new_state

import stencil_mlir

CASES = []


def case(function):
    CASES.append(function)
    return function


class Scheme(enum.IntEnum):
    FIRST = 1
    SECOND = 2

    @property
    def weight(self):
        return 1 / self.value


class Point(typing.NamedTuple):
    x: float
    y: float = 2.0

    def norm(self):
        return math.hypot(self.x, self.y)


@dataclasses.dataclass(frozen=True)
class Key:
    name: str
    level: int = 0


@dataclasses.dataclass(slots=True)
class Slotted:
    value: float
    items: list = dataclasses.field(default_factory=list)


class Base(abc.ABC):
    factor = 2.0

    def __init__(self, value):
        self._value = value

    @property
    def value(self):
        return self._value

    @value.setter
    def value(self, value):
        self._value = value + 1

    @abc.abstractmethod
    def scale(self, by):
        return self.value * by

    @classmethod
    def unit(cls):
        return cls(cls.factor)

    @staticmethod
    def half(number):
        return number / 2


class Derived(Base):
    def scale(self, by):
        return super().scale(by) + self.half(by)

    def __add__(self, other):
        return Derived(self.value + other.value) if isinstance(other, Base) else NotImplemented

    def __rmul__(self, other):
        return Derived(self.value * other)

    def __getattr__(self, name):
        if name.startswith("no_"):
            return name
        raise AttributeError(name)

    def __getitem__(self, index):
        if index > 2:
            raise IndexError
        return self.value * index

    def __call__(self, *, by=3):
        return self.scale(by)


@case
def arithmetic(s):
    a, n = s.dt * (s.step + 1), s.step
    return a - 1, -a, a**2, a // 0.1, a % 0.2, n << 2, ~n, abs(-a), round(a, 1), int(9 * a), divmod(n, 3), +a, not n


@case
def conditions(s):
    n = s.step
    return 1 if 1 < n <= 3 else n and s.dt, n or None, n in (1, 4), n not in [2], s.u is s.v, s.log is not None


@case
def loops(s):
    total, n = 0.0, 0
    while True:
        n += 1
        if n % 2:
            continue
        if n > 6:
            break
        total += s.dt
    for index, (field, weight) in enumerate(zip((s.u, s.v), [s.dt, 2.0], strict=True), 1):
        axpy(field, s.w, weight * index)
    total += 1
    return total


@case
def comprehensions(s):
    step = s.step
    squares = [i * i * step for i in range(4) if i != 1]
    named = {f"k{i}": value for i, value in enumerate(squares)}
    return (
        squares,
        named,
        sum(x * s.dt for x in squares),
        {i % 2 for i in range(5)},
        [[j for j in range(i)] for i in (1, 2)],
    )


@case
def unpacking(s):
    first, *middle, last = [s.dt, s.step, "a", s.u]
    merged = {"a": first, "b": middle}

    def take(a, /, b=2, *rest, c, d=4, **more):
        return a, b, rest, c, d, more

    return take(*middle, last, c=first, e=1), take(1, c=merged), (*middle, 1)


@case
def closures(s):
    count = s.step

    def advance(by=s.dt):
        nonlocal count
        count += by
        return count

    return advance(), advance(2), [f() for f in [lambda i=i: i + count for i in range(2)]]


@case
def generators(s):
    def inner():
        received = yield s.dt
        yield received
        return s.step

    def outer():
        result = yield from inner()
        yield from [result]

    running = outer()
    return next(running), running.send(5), list(running), next(running, "ended")


@case
def exceptions(s):
    found = []
    for divisor in s.step, 0:
        try:
            found.append(1 / divisor)
        except (KeyError, ZeroDivisionError) as error:
            found.append(type(error).__name__)
        else:
            found.append("fine")
        finally:
            found.append("done")
    try:
        try:
            raise ValueError(f"at {s.step}")
        except ValueError:
            found.append("inner")
            raise
    except ValueError as error:
        found.append(str(error))
    return found, getattr(s, "absent", 3), hasattr(s, "dt")


@case
def exceptions_with_values(s):
    def ending():
        yield
        return s.step

    found, generator = [], ending()
    for work in lambda: 1 / (s.step % 2), lambda: int(f"x{s.step}"), lambda: [next(generator), next(generator)]:
        try:
            work()
        except (ZeroDivisionError, ValueError, StopIteration) as error:
            found.append(error.args)
    try:
        1 / (s.step - 3)
        raise KeyError(s.log)
    except (KeyError, ZeroDivisionError) as error:
        return found, error.args


@contextlib.contextmanager
def noting(log, name):
    log.append(f"enter {name}")
    try:
        yield name
    except KeyError:
        log.append("caught")
    finally:
        log.append(f"leave {name}")


@case
def context_managers(s):
    with noting(s.log, "a") as name, contextlib.suppress(IndexError), contextlib.nullcontext():
        axpy(s.u, s.v, s.dt)
        [][0]  # noqa: PLE0643
    with noting(s.log, name * 2):
        {}["missing"]


@case
def classes(s):
    one = Derived.unit()
    one.value = s.dt
    total = one + 2.0 * Derived(s.step)
    s.kept = total
    return total(), total(by=s.dt), list(total), total.no_such, isinstance(total, Base), total == one, total != one


@case
def records(s):
    point, slotted = Point(s.dt), Slotted(s.step)
    slotted.items.append(point)
    s.slotted = dataclasses.replace(slotted, value=point.norm())
    x, y = point
    return {Key("a"): x, Key("b", 1): y}[Key("b", 1)], Key("a") == Key("a"), point[1], point == (x, y)


@case
def enums(s):
    scheme = Scheme(s.step % 2 + 1)
    return (
        scheme.weight,
        scheme is Scheme.FIRST,
        scheme >= 2,
        scheme.name,
        Scheme["SECOND"] + 1,
        [one.value for one in Scheme],
    )


@case
def lists(s):
    items = [s.dt, 3.0] + [s.step] * 2
    items.insert(1, 7.0)
    items[2:3] = [8.0, 9.0]
    items.sort(key=lambda x: -x)
    del items[0]
    items += [items.pop(0)]
    items.remove(7.0)
    return items, items[::-1], list(reversed(items)), max(items), min(items, key=abs), items.index(8.0), sorted(items)


@case
def dicts(s):
    s.table = table = getattr(s, "table", None) or {"a": 1.0}
    table["b"] = table.get("b", 0) + s.dt
    table.setdefault("c", s.step)
    table.update(d=table.pop("a", None))
    pairs = table.items()
    return list(pairs), dict(pairs), len(table), "a" in table, sorted(table.keys()), table | {"e": 1}


@case
def queues(s):
    s.levels.rotate()
    axpy(s.levels[0], s.levels[-1], s.dt)
    s.counts[s.step % 2] += 1


@case
def higher_order(s):
    scale = functools.partial(operator.mul, s.dt)
    numbers = list(map(scale, filter(None, [0, 1, s.step + 2])))
    pairs = list(itertools.product(numbers, "ab"))
    return functools.reduce(operator.add, numbers), any(x > 0.6 for x in numbers), all(numbers), pairs


@case
def text(s):
    return (
        f"{s.dt:.3f} {s.step!r:>3} {s.u.shape} {Key('a')}",
        "%d" % s.step,  # noqa: UP031
        "-".join(str(i) for i in range(2)),
        f"{s.dt}",
    )


@case
def matching(s):
    match (s.step % 3, Point(s.dt)):
        case (0, _):
            return "zero"
        case (1, Point(y=y)):
            return y
        case [first, *rest]:
            return first, rest


@case
def dates(s):
    s.time += datetime.timedelta(seconds=s.dt)
    return s.time.microsecond, (s.time - datetime.datetime(2000, 1, 1)).total_seconds()


@case
def numpy_scalars(s):
    from math import sqrt

    return (
        np.float32(s.dt) * 3,
        np.sqrt(s.dt + s.step),
        np.int32(s.step) + 1,
        sqrt(s.dt),
        np.pi,
        os.environ.get("NO_SUCH"),
    )


@functools.cache
def weights(count):
    return tuple(1 / (index + 1) for index in range(count))


@case
def cached_functions(s):
    axpy(s.u, s.v, weights(3)[1])
    return weights(s.step % 2 + 1)


def full_state():
    state = new_state(counts=collections.defaultdict(int), time=datetime.datetime(2000, 1, 1))
    state.levels = collections.deque([state.u, state.v, state.w])
    return state


@pytest.mark.parametrize("step", CASES, ids=lambda step: step.__name__)
def test_a_recording_does_what_the_function_does(step):
    agrees(step, full_state, between=lambda s, number: vars(s).update(step=number))


def test_an_exception_comes_from_the_function_itself():
    def step(s):
        axpy(s.u, s.v)
        return 1 / s.step

    plain, state = new_state(), new_state()
    for function, s in (step, plain), (stencil_mlir.record(step), state):
        with pytest.raises(ZeroDivisionError):
            function(s)
    assert (state.v == plain.v).all() and (state.v != new_state().v).any()


def test_a_method_is_recorded_for_each_instance():
    class Model:
        def __init__(self, dt):
            self.s, self.dt = new_state(), dt

        @stencil_mlir.record
        def step(self):
            axpy(self.s.u, self.s.v, self.dt)

    models = Model(1.0), Model(2.0)
    for model in models:
        model.step()
        assert (model.s.v[:2] == (model.dt * model.s.u + new_state().v)[:2]).all()
    assert Model.step.times_recorded == 1
