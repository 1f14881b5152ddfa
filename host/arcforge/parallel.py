"""The one way that work is spread over cores."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from joblib import Parallel, delayed

from arcforge.progress import track

T = TypeVar("T")
R = TypeVar("R")


def parallel_map(
    work: Callable[[T], R], items: Sequence[T], description: str, workers: int | None = None
) -> Iterator[R]:
    """Yield `work(item)` in order, with progress, on `workers` threads (None: one for each core).

    Threads suffice because the hot loops are numba or C, which release the interpreter lock.
    """
    pool = Parallel(n_jobs=workers or -1, prefer="threads", return_as="generator")
    return track(pool(delayed(work)(item) for item in items), description, len(items))
