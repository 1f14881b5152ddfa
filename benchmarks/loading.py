"""Time `load` on a long oscilloscope CSV beside polars on the bare table, and `stream` on an hour.

    python benchmarks/loading.py [--rows 50000000] [--stream-seconds 3600] [--repeats 3]

Each measurement is a process of its own, so that its peak memory is its own. Imports are not timed.
The files, about 3.5 GB at a time, go in the temporary folder and are deleted.
"""

import argparse
import multiprocessing
import os
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import soundfile

from arcforge.recordings import load, stream

RATE_HZ = 50_000
BLOCK_ROWS = 1_000_000
PREAMBLE = b"Model,Benchmark\nHorizontal Units,s\n\nSource,CH1\nSecond,Volt\n"


def blocks(rows: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    random = np.random.default_rng(0)
    for start in range(0, rows, BLOCK_ROWS):
        seconds = np.arange(start, min(start + BLOCK_ROWS, rows)) / RATE_HZ
        yield seconds, 0.5 * np.sin(2 * np.pi * 50 * seconds) + random.normal(0, 0.01, len(seconds))


def write_csv(rows: int, preambles: dict[Path, bytes]) -> None:
    for path, preamble in preambles.items():
        path.write_bytes(preamble)
    for seconds, current in blocks(rows):
        text = pl.DataFrame([seconds, current]).write_csv(include_header=False, float_precision=5).encode()
        for path in preambles:
            with path.open("ab") as file:
                file.write(text)


def write_long(path: Path, rows: int) -> None:
    if path.suffix == ".csv":
        write_csv(rows, {path: PREAMBLE})
    elif path.suffix == ".npy":
        np.save(path, np.concatenate([current.astype(np.float32) for _, current in blocks(rows)]))
    else:
        with soundfile.SoundFile(path, "w", RATE_HZ, 1, "PCM_16") as file:
            for _, current in blocks(rows):
                file.write(current)


def with_polars(path: Path) -> int:
    return len(pl.read_csv(path))


def with_load(path: Path) -> int:
    return len(load(path).samples)


def with_stream(path: Path, rate_hz: float) -> int:
    return sum(map(len, stream(path, rate_hz, rate=RATE_HZ if path.suffix == ".npy" else None)))


def timed(work: Callable[..., int], *arguments: object) -> tuple[float, float, float, int]:
    cpu, wall = time.process_time(), time.perf_counter()
    samples = work(*arguments)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return time.process_time() - cpu, time.perf_counter() - wall, peak_mb, samples


def apart(work: Callable[..., object], *arguments: object) -> object:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def report(name: str, repeats: int, *job: object) -> tuple[float, float]:
    cpu, wall, peak_mb, samples = np.min([apart(timed, *job) for _ in range(repeats)], axis=0)
    print(f"{name:<26}{samples:>14,.0f} samples {cpu:7.2f} s CPU {wall:7.2f} s wall {peak_mb:6.0f} MB")
    return cpu, wall


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=50_000_000)
    parser.add_argument("--stream-seconds", type=int, default=3600)
    parser.add_argument("--repeats", type=int, default=3, help="of the load timings; the best is shown")
    options = parser.parse_args()
    print(f"{os.cpu_count()} cores, polars {pl.__version__}")
    with tempfile.TemporaryDirectory() as folder:
        capture, table = Path(folder, "capture.csv"), Path(folder, "table.csv")
        apart(write_csv, options.rows, {capture: PREAMBLE, table: b"time,current\n"})
        theirs = report("polars, bare table", options.repeats, with_polars, table)
        ours = report("load, with preamble", options.repeats, with_load, capture)
        print("load's speed over polars': {:.2f} by CPU, {:.2f} by wall".format(*np.divide(theirs, ours)))
    for suffix in (".npy", ".wav", ".csv") if options.stream_seconds else ():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "long" + suffix)
            apart(write_long, path, options.stream_seconds * RATE_HZ)
            for rate_hz in (RATE_HZ, 10_000):
                report(f"stream {suffix} at {rate_hz} Hz", 1, with_stream, path, rate_hz)


if __name__ == "__main__":
    main()
