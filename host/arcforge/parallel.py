"""The one way that work is spread over cores."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from arcforge.progress import track

T = TypeVar("T")
R = TypeVar("R")


def parallel_map(
    work: Callable[[T], R],
    items: Sequence[T],
    description: str,
    workers: int | None = None,
    *,
    in_process: bool = False,
) -> Iterator[R]:
    """Yield `work(item)` in order, with progress, on `workers` threads (None: one for each core).

    Threads suffice because the hot loops are numba or C, which release the interpreter lock. No pool
    outlives the call, so forking afterwards is safe. `joblib.parallel_config` may send the work elsewhere,
    unless it changes its items and so must stay `in_process`.
    """
    if workers == 1 or len(items) <= 1:
        # A pool costs about 10 ms, which is more than many a job.
        return track(map(work, items), description, len(items))

    from joblib import Parallel, delayed

    require = "sharedmem" if in_process else None
    pool = Parallel(n_jobs=workers or -1, prefer="threads", require=require, return_as="generator")
    return track(pool(delayed(work)(item) for item in items), description, len(items))
