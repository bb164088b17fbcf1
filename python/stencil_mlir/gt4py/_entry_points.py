"""Wraps the making and the calling of GT4Py's programs and operators. With any other backend, nothing changes.

GT4Py gives a backend no say in either. The wrappers make binding cheap, take xarray's arrays, and tell a profile where
a call begins and ends.
"""

import functools
from typing import Any

from gt4py.next.embedded import context
from gt4py.next.ffront import decorator

from .. import _profile, _xarray
from . import _bindings, _data_arrays
from ._backend import options_of


def _wrap(kind: type, stage: str) -> None:
    """Wraps the methods of a class whose objects keep their parsed definition in the attribute `stage`."""
    # With DaCe installed, GT4Py exports a subclass of the class that has the methods.
    base: Any = next(base for base in kind.__mro__ if "__post_init__" in vars(base))
    parse, call = base.__post_init__, base.__call__

    def timed_parse(entry: Any) -> None:
        with _profile.compiling(entry.__name__):
            parse(entry)

    @functools.wraps(parse)
    def post_init(entry: Any) -> None:
        if options_of(entry.backend) is None or stage in vars(entry):
            parse(entry)
        else:
            _bindings.parse_once(entry, stage, timed_parse)

    @functools.wraps(call)
    def wrapped_call(entry: Any, /, *args: Any, **kwargs: Any) -> Any:
        # Within an embedded program, an operator runs embedded whatever its backend.
        if (options := options_of(entry.backend)) is None or context.within_valid_context():
            return call(entry, *args, **kwargs)
        with _profile.calling(entry.__name__):
            caller = _bindings.caller(entry, stage, options)
            if not _xarray.has_data_array((*args, *kwargs.values())):
                return call(caller, *args, **kwargs)
            with _xarray.Conversion() as conversion:
                fields, named = _data_arrays.as_fields(entry, args, kwargs, conversion)
                return call(caller, *fields, **named)

    base.__post_init__, base.__call__ = post_init, wrapped_call


def install() -> None:
    _wrap(decorator.Program, "past_stage")
    _wrap(decorator.FieldOperator, "foast_stage")
