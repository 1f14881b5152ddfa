"""Cutting a batch into jobs, each long enough to be worth a thread and short enough to show progress."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from arcforge.parallel import parallel_map

R = TypeVar("R")


def map_blocks(
    work: Callable[[np.ndarray], R], signals: np.ndarray, job_samples: int, name: str, workers: int | None
) -> Iterator[R]:
    """Yield `work(block)` in order, for blocks of rows that hold about `job_samples` samples."""
    rows = max(1, job_samples // signals.shape[1])
    blocks = [signals[start : start + rows] for start in range(0, len(signals), rows)]
    return parallel_map(work, blocks, name if rows == 1 else f"{name}, {rows} signals at a time", workers)
