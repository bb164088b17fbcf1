"""`stencil_mlir.profile`. `_recorder` collects the times, `_rows` sums them up, and `_output` presents them."""

import os
from pathlib import Path
from typing import Self

from .. import _native
from . import _output, _recorder, _rows
from ._recorder import calling, compiling, running
from ._rows import Kernel, Row

__all__ = ["Kernel", "Profile", "Row", "calling", "compiling", "profile", "running"]


class Profile:
    """The times of the programs that were called in a `with` block. Print it for a table with advice."""

    def __init__(self, bandwidth: float | None) -> None:
        self._bandwidth = bandwidth
        self._recorder: _recorder.Recorder | None = None
        self._rows: list[Row] | None = None

    def __enter__(self) -> Self:
        self._recorder, self._rows = _recorder.start(), None
        return self

    def __exit__(self, *_error: object) -> None:
        _recorder.stop()

    def _finished(self) -> _recorder.Recorder:
        if self._recorder is None or self._recorder is _recorder.current:
            raise RuntimeError("a profile has results only after its `with` block")
        return self._recorder

    @property
    def seconds(self) -> float:
        """The time of the whole block, without what the profile took itself."""
        recorder = self._finished()
        return recorder.end - recorder.start - recorder.own_seconds

    @property
    def rows(self) -> list[Row]:
        """A row for each program, starting with the one that loses most time. The first use measures the bandwidth."""
        if self._rows is None:
            self._rows = _rows.summarize(self._finished().programs, self._bandwidth)
        return self._rows

    def __repr__(self) -> str:
        if self._recorder is None or self._recorder is _recorder.current:
            return "<stencil_mlir.Profile, which has results after its `with` block>"
        return _output.table(self.rows, self.seconds)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a timeline in Chrome's trace format, which https://ui.perfetto.dev opens."""
        _native.write_text(Path(path).expanduser(), _output.timeline(self._finished()))


def profile(*, bandwidth: float | None = None) -> Profile:
    """Returns a context that times every call of a program within it, on any thread.

    Args:
        bandwidth: The limit in bytes per second that programs are compared with. By default it is measured, which takes
            a second or so, and twelve times as much memory as the last-level cache holds.
    """
    if bandwidth is not None and not bandwidth > 0:
        raise ValueError(f"bandwidth must be a positive number of bytes per second, not {bandwidth}")
    return Profile(bandwidth)
