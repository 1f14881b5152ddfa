"""Counts that are kept in a temporary file, so that hours of them take no memory."""

import mmap
from collections.abc import Iterable, Iterator
from itertools import pairwise
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

BLOCK_FRAMES = 1 << 21


def spooled(streams: Iterable[Iterable[NDArray[np.int16]]], channels: int) -> list[NDArray[np.int16]]:
    """The blocks of each stream as one read-only `(frames, channels)`."""
    with TemporaryFile() as file:
        ends = np.cumsum([0, *(sum(file.write(block.tobytes()) for block in each) for each in streams)])
        file.flush()
        if not ends[-1]:
            return []
        counts = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.int16)
    return [counts[start:end].reshape(-1, channels) for start, end in pairwise(ends // counts.itemsize)]


def release(counts: NDArray[np.int16]) -> None:
    """Give back the memory that reading spooled counts has taken. They can still be read."""
    owner: Any = counts.base
    if isinstance(view := getattr(owner, "base", None), memoryview) and hasattr(view.obj, "madvise"):
        view.obj.madvise(mmap.MADV_DONTNEED)


def in_blocks(counts: NDArray[np.int16]) -> Iterator[NDArray[np.int16]]:
    for start in range(0, len(counts), BLOCK_FRAMES):
        yield counts[start : start + BLOCK_FRAMES]
        release(counts)
