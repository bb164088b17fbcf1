"""Describes a recorded step for `stencil-compile`, which makes it a library with no Python in it.

| File | Job |
|---|---|
| `explore.py` | Traces each path through the function that a run can take. Each becomes a *phase* |
| `phase.py`, `numbers.py`, `views.py` | Turn one trace into calls, arithmetic and guards |
| `variables.py` | Finds the fields, tables and numbers that the phases share, and how each phase changes them |
| `exported.py` | Writes the files |
"""

from .exported import ExportedStep

__all__ = ["ExportedStep"]
