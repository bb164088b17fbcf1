"""The object that `gtscript.stencil` returns for our backends, and its frozen form."""

import dataclasses
import inspect
import time
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from gt4py.cartesian.definitions import AccessKind, Boundary, DomainInfo, FieldInfo, ParameterInfo
from gt4py.cartesian.stencil_object import FrozenStencil, StencilObject
from gt4py.storage.cartesian import utils

from .. import _native, _options, _profile, _xarray
from .._backend_options import BackendOptions
from .._errors import CompileError
from . import _arguments
from ._gtir import Parsed

type _Origins = Mapping[str, Sequence[int]]

#: The arguments that every call takes after the stencil's own, with their defaults.
_CALL_OPTIONS = {"domain": None, "origin": None, "validate_args": True, "exec_info": None}


class Stencil(StencilObject):
    """The base of a class for each stencil, which has the members that `make_class` gives it."""

    _native: ClassVar[_native.Stencil]
    _options: ClassVar[BackendOptions]
    _signature: ClassVar[inspect.Signature]
    #: The names that may be passed by position, and the default of each name, or `Parameter.empty`.
    _positional: ClassVar[tuple[str, ...]]
    _defaults: ClassVar[dict[str, Any]]
    _runs_on_gpu: ClassVar[bool]
    #: Whether a call returns only when the GPU has finished it.
    _waits: ClassVar[bool]

    def __call__(self, /, *args: Any, **kwargs: Any) -> None:
        with _profile.calling(self.options["name"]):
            given = self._bind(args, kwargs)
            if _xarray.has_data_array(given.values()):
                with _xarray.Conversion() as conversion:
                    self._call(_arguments.without_data_arrays(given, self.field_info, conversion))
            else:
                self._call(given)

    def _call(self, given: dict[str, Any]) -> None:
        if (exec_info := given["exec_info"]) is not None:
            exec_info["call_start_time"] = time.perf_counter()
        on_gpu = self._options.target == "gpu"
        for name, info in self.field_info.items():
            is_plain = type(field := given[name]) is np.ndarray and field.ndim == info.ndim and not on_gpu
            if not is_plain and info.access != AccessKind.NONE:
                _arguments.check_before_conversion(name, field, info, on_gpu)
        if on_gpu and utils.cp is None:
            raise ImportError("GT4Py needs CuPy for an ordinary call on a GPU; install it, or `freeze` the stencil")
        self._call_run(
            {name: given[name] for name in self.field_info},
            {name: given[name] for name in self.parameter_info},
            given["domain"],
            given["origin"],
            validate_args=given["validate_args"],
            exec_info=exec_info,
        )
        if exec_info is not None:
            exec_info["call_end_time"] = time.perf_counter()
            if exec_info.setdefault("__aggregate_data", False):
                _add_call(exec_info.setdefault(type(self).__name__, {}), exec_info)

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Returns all of a call's arguments by name. `Signature.bind` is slow, and so only words the errors."""
        named = dict(zip(self._positional, args)) | kwargs
        given = self._defaults | named
        is_complete = not any(value is inspect.Parameter.empty for value in given.values())
        if not is_complete or len(named) != len(args) + len(kwargs) or len(given) != len(self._defaults):
            self._signature.bind(*args, **kwargs)
        return given

    def run(self, /, _domain_: Sequence[int], _origin_: _Origins, exec_info: Any = None, **arguments: Any) -> None:
        stream = _options.current_stream(self._options.device) if self._runs_on_gpu else 0
        if exec_info is not None:
            exec_info.update(domain=_domain_, origin=_origin_, run_start_time=time.perf_counter())
        with _profile.calling(self.options["name"]):
            if _xarray.has_data_array(arguments.values()):
                with _xarray.Conversion() as conversion:
                    arrays = _arguments.without_data_arrays(arguments, self.field_info, conversion)
                    self._native.run(_domain_, _origin_, arrays, stream, self._waits)
            else:
                self._native.run(_domain_, _origin_, arguments, stream, self._waits)
        if exec_info is not None:
            exec_info["run_end_time"] = time.perf_counter()

    def freeze(self, *, origin: dict[str, tuple[int, ...]], domain: tuple[int, ...]) -> FrozenStencil:
        return _Frozen(self, origin, domain)


# cloudpickle makes a class before it sets the members, so the class would stay abstract in another process.
Stencil.__abstractmethods__ = frozenset()


@dataclasses.dataclass(frozen=True)
class _Frozen(FrozenStencil):
    """A stencil with a fixed domain and origins, which passes its arguments on without sorting them first."""

    def __call__(self, /, *, exec_info: Any = None, **arguments: Any) -> None:
        if exec_info is not None:
            exec_info["call_run_start_time"] = time.perf_counter()
        self.stencil_object.run(self.domain, self.origin, exec_info, **arguments)
        if exec_info is not None:
            exec_info["call_run_end_time"] = time.perf_counter()


def _add_call(totals: dict[str, Any], exec_info: Mapping[str, Any]) -> None:
    """Adds a call's times to its stencil's entry in `exec_info`, under the keys that GT4Py documents."""
    totals.update(call_start_time=exec_info["call_start_time"], call_end_time=exec_info["call_end_time"])
    totals["ncalls"] = totals.get("ncalls", 0) + 1
    for part in "call", "run":
        seconds = totals[f"{part}_time"] = exec_info[f"{part}_end_time"] - exec_info[f"{part}_start_time"]
        totals[f"total_{part}_time"] = totals.get(f"total_{part}_time", 0.0) + seconds


def _call_signature(definition: Any) -> inspect.Signature:
    own = list(inspect.signature(definition).parameters.values())
    if taken := [parameter.name for parameter in own if parameter.name in (*_CALL_OPTIONS, "_domain_", "_origin_")]:
        code = definition.__code__
        raise CompileError(
            f"{code.co_filename}:{code.co_firstlineno}: error: rename the parameter `{taken[0]}`, "
            "as every call of a stencil has an option of that name"
        )
    kind = max([inspect.Parameter.POSITIONAL_OR_KEYWORD, *(parameter.kind for parameter in own)])
    options = [inspect.Parameter(name, kind, default=default) for name, default in _CALL_OPTIONS.items()]
    return inspect.Signature([*own, *options])


def make_class(builder: Any, parsed: Parsed, native: _native.Stencil, options: BackendOptions) -> type[Stencil]:
    fields, scalars = {}, {}
    for name, element, axes, data, use, halo in native.arguments():
        if axes is None:
            scalars[name] = ParameterInfo(access=AccessKind[use], dtype=np.dtype(element))
        else:
            names = tuple(axis for axis, has in zip("IJK", axes) if has)
            boundary = Boundary([tuple(ends) for ends in halo])
            fields[name] = FieldInfo(AccessKind[use], boundary, names, tuple(data), np.dtype(element))
    signature, stencil_id = _call_signature(builder.definition), builder.stencil_id
    parameters = signature.parameters.values()
    members = {
        "__doc__": inspect.getdoc(builder.definition),
        "__module__": builder.module_qualname,
        "_gt_id_": stencil_id.version,
        "definition_func": staticmethod(builder.definition),
        "backend": builder.backend.name,
        "source": parsed.sources,
        "domain_info": DomainInfo(("I", "J"), "K", native.least_levels(), 3),
        "field_info": fields,
        "parameter_info": scalars,
        "constants": {name: value for name, value in builder.externals.items() if isinstance(value, int | float)},
        "options": {key: value for key, value in builder.options.as_dict().items() if key != "build_info"},
        "_native": native,
        "_options": options,
        "_signature": signature,
        "_positional": tuple(parameter.name for parameter in parameters if parameter.kind != parameter.KEYWORD_ONLY),
        "_defaults": {parameter.name: parameter.default for parameter in parameters},
        "_runs_on_gpu": options.runs_on_gpu,
        "_waits": options.target == "gpu" and builder.options.backend_opts.get("device_sync", True),
    }
    return type(builder.class_name, (Stencil,), members)
