"""Adds our backends to NDSL, which from its release 2026.02 accepts only the names in a table of its own."""

from typing import Any

from gt4py.cartesian import backend


def ndsl_backend(name: str = "stencil:cpu") -> Any:
    """Returns the `ndsl.Backend` for one of our backends. Import `ndsl` before this module, as NDSL demands.

    NDSL then also knows the backend by a name of its own form, which for `stencil:cpu` is `st:stencil:cpu:KJI`.
    """
    from ndsl.config import backend as ndsl

    device = backend.from_name(name).storage_info["device"]
    framework = name.removesuffix(f":{device}").replace(":", "_").lower()
    # NDSL looks this word up in an enum. It treats only DaCe specially, so ours may count as GridTools.
    ndsl.BackendFramework._value2member_map_.setdefault(framework, ndsl.BackendFramework.GRIDTOOLS)
    key = f"st:{framework}:{device}:KJI"
    ndsl._NDSL_TO_GT4PY_BACKEND_NAMING[key] = name
    return ndsl.Backend(key)
