"""The threads that generate code in the background, off the GIL."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

_pool: ThreadPoolExecutor | None = None
_lock = threading.Lock()


def submit(job: Callable[[], None], threads: int) -> Future[None]:
    """Starts `job` on one of the threads. The first job decides how many there are."""
    global _pool
    with _lock:
        _pool = _pool or ThreadPoolExecutor(threads, thread_name_prefix="stencil-mlir")
        return _pool.submit(job)


def _finish_all() -> None:
    """Finishes all jobs before a `fork`, and keeps new ones from starting until the fork is over.

    The child would otherwise wait for ever on its parent's jobs.
    """
    global _pool
    _lock.acquire()
    pool, _pool = _pool, None
    if pool is not None:
        pool.shutdown()


os.register_at_fork(before=_finish_all, after_in_parent=_lock.release, after_in_child=_lock.release)
