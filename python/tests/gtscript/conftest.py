"""The fixtures of the GTScript tests. The backend under test follows STENCIL_BACKEND."""

import importlib
import os
import warnings

import pytest
from gt4py.cartesian import gtscript

BACKENDS = {"stencil_mlir.gt4py:cpu": "stencil:cpu", "stencil_mlir.gt4py:gpu_staged": "stencil:gpu_staged"}


@pytest.fixture(scope="session")
def cartesian_backend(backend):
    """The name of the `gt4py.cartesian` backend. Depending on `backend` keeps a test under --only-backend."""
    choice = os.environ.get("STENCIL_BACKEND", "stencil_mlir.gt4py:cpu")
    if choice not in BACKENDS:
        pytest.skip(f"{choice} has no GTScript backend that takes NumPy's arrays")
    importlib.import_module("stencil_mlir.cartesian")
    return BACKENDS[choice]


@pytest.fixture(scope="session")
def stencil(cartesian_backend, tmp_path_factory):
    """A decorator that builds a stencil for the backend under test, with GT4Py's cache in a temporary folder."""
    cache = {"root_path": str(tmp_path_factory.mktemp("gt_cache"))}

    def build(definition, **options):
        return gtscript.stencil(cartesian_backend, definition, format_source=False, cache_settings=cache, **options)

    return build


@pytest.fixture(autouse=True)
def without_advice():
    """Silences what GT4Py says about layouts and experimental features, which the tests use on purpose."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The layout of the field|.* is an experimental feature")
        yield
