"""maturin as a build backend, after `./x llvm` has found LLVM or said what to install."""

import os
import subprocess
from typing import Any

import maturin
from maturin import (  # noqa: F401
    build_sdist,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"


def _find_llvm() -> None:
    found = subprocess.run(["bash", "x", "llvm"], stdout=subprocess.PIPE, text=True, check=False)
    if found.returncode:
        raise SystemExit(found.returncode)
    prefix = found.stdout.strip()
    os.environ.update(dict.fromkeys(["MLIR_SYS_220_PREFIX", "TABLEGEN_220_PREFIX", "LLVM_SYS_221_PREFIX"], prefix))
    os.environ["PATH"] = f"{prefix}/bin:{os.environ['PATH']}"


def build_wheel(*args: Any, **kwargs: Any) -> str:
    _find_llvm()
    return str(maturin.build_wheel(*args, **kwargs))


def build_editable(*args: Any, **kwargs: Any) -> str:
    _find_llvm()
    return str(maturin.build_editable(*args, **kwargs))
