"""Generates code in the background as GT4Py is set to, so that `Program.compile` of many variants is parallel."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from gt4py.next import config
from gt4py.next.otf import compiled_program

from .. import _background


def start(job: Callable[[], None], label: str) -> Future[Any] | None:
    """Starts `job`, and returns its future, or `None` if the job has run on this thread.

    While the future is alive, `gt4py.next.wait_for_compilation` waits for it and raises its error.
    """
    if config.BUILD_JOBS <= 0 or config.BUILD_JOBS_MODE is not config.BuildJobsMode.PROCESS:
        job()  # GT4Py is set to compile serially, or has called the backend on a thread of its own.
        return None
    future: Future[Any] = _background.submit(job, config.BUILD_JOBS)
    compiled_program._ongoing_compilations[future] = label
    return future
