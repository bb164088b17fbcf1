"""Builds a program for `debug` and for other backends, and compares their results."""

import importlib.util
from pathlib import Path
from typing import Any

import numpy as np
from arguments import Arguments
from gt4py.cartesian import gtscript
from loops import source
from model import Program, Variable

#: The distance allowed between inexact functions: ours are within 2 ulp, and NumPy's and SciPy's within 4.
ULPS = 6
#: The features that `numpy` lacks, or gets wrong in some combinations. It is not given programs that use them.
NUMPY_LACKS = {"while", "regions", "corner fills", "run-time intervals", "variable data indices"}
NUMPY_LACKS |= {"absolute K", "variable K", "K as a value"}

Results = dict[Variable, np.ndarray]


class Refused(Exception):
    """GT4Py cannot build the program."""


def load(program: Program, folder: Path) -> Any:
    (file := folder / f"gtscript_{program.seed}.py").write_text(source(program))
    spec = importlib.util.spec_from_file_location(file.stem, file)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return getattr(module, f"program_{program.seed}")


def build(program: Program, definition: Any, backend: str, folder: Path) -> Any:
    return gtscript.stencil(
        backend,
        definition,
        format_source=False,
        cache_settings={"root_path": str(folder)},
        literal_int_precision=program.literal_bits["int"],
        literal_float_precision=program.literal_bits["float"],
    )


def compare(found: Results, expected: Results, title: str, *, ulps: int, signs_of_zeros: bool) -> None:
    """Raises unless the bits are equal. All NaNs count as equal, and inexact outputs may be `ulps` apart."""
    for variable, wanted in expected.items():
        actual = found[variable]
        agrees = actual == wanted
        if "float" in variable.dtype:
            if signs_of_zeros:
                agrees &= np.signbit(actual) == np.signbit(wanted)
            if variable.is_inexact and ulps:
                agrees |= abs(actual - wanted) <= ulps * np.spacing(abs(wanted))
            agrees |= np.isnan(actual) & np.isnan(wanted)
        if not agrees.all():
            first = tuple(np.argwhere(~agrees)[0].tolist())
            raise AssertionError(
                f"{title}: {variable.name} differs in {(~agrees).sum()} of {agrees.size} elements, "
                f"first at {first}: {actual[first]!r} against {wanted[first]!r}"
            )


class Trial:
    def __init__(self, program: Program, folder: Path) -> None:
        self.program, self.folder = program, folder
        try:
            self.definition = load(program, folder)
            self.oracle = build(program, self.definition, "debug", folder)
        except Exception as error:
            raise Refused(f"{type(error).__name__}: {error}") from error
        self.arguments = Arguments(program, self.oracle.field_info)

    def describe(self) -> str:
        return f"{source(self.program)}\n\n{self.arguments.describe()}"

    def run(self, backends: list[str]) -> None:
        """Raises if a backend refuses the program, differs from `debug`, or differs from another of ours."""
        expected, ours = self.arguments.call(self.oracle, "debug"), {}
        for backend in backends:
            found = self.arguments.call(build(self.program, self.definition, backend, self.folder), backend)
            signs = self.program.defines_signs_of_zeros
            compare(found, expected, f"{backend} against debug", ulps=ULPS, signs_of_zeros=signs)
            if backend.startswith("stencil:"):
                for other, results in ours.items():
                    compare(found, results, f"{backend} against {other}", ulps=0, signs_of_zeros=True)
                ours[backend] = found
