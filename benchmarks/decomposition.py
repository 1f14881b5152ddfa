"""Time arcforge's decompositions beside the packaged peers, on one thread, and print Markdown tables.

    pip install -r benchmarks/requirements.txt
    python benchmarks/decomposition.py [signals] [sizes] [batches] [accuracy] [startup] [--limit SECONDS]

A figure is the least CPU time of several calls, or that of one call longer than a second. Each contender runs
in a forked child that is stopped at a CPU limit, so a slow peer gives a lower bound. Needs Linux or macOS.
"""

import os

# The libraries size their thread pools as they load.
os.environ.update(RAYON_NUM_THREADS="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import argparse
import math
import multiprocessing
import resource
import signal
import subprocess
import sys
import time
import timeit
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import fast_vmdpy
import modewise
import numpy as np
import PyEMD
import pyemd_rs
import vmdpy
import vmdrs_py

import arcforge

Call = Callable[[np.ndarray], Any]

# The ports of vmdpy make 499 sweeps, and cannot be told otherwise. A tolerance of 0 is not open to all.
SWEEPS, NEVER = 499, 1e-300
# arcforge's limit of 100 sifts, as the peers with the same stopping rule count it, so that the work is equal.
SIFT_LIMIT = 101
# Well behind the fastest peer at 1,000 samples, and left out of the longer tables.
SLOWER_PEERS = {"vmdpy", "fast-vmdpy", "EMD-signal", "modewise, ten sifts"}
REPEAT_FOR_S, LONG_CALL_S = 0.5, 1.0


def each_row(call: Call) -> Call:
    return lambda x: [call(one) for one in x]


def contenders(method: str, trials: int = 100, seed: int = 0) -> dict[str, Call]:
    """Calls on an array of (signals, samples), arcforge first. Each uses its own batch form if it has one."""
    if method == "VMD":
        ports = {"fast-vmdpy": fast_vmdpy.VMD, "vmdrs-py": vmdrs_py.VMD, "vmdpy": vmdpy.VMD}
        return {
            "arcforge": partial(arcforge.vmd, max_iterations=SWEEPS, tolerance=0, workers=1),
            "modewise": lambda x: modewise.vmd(
                x, 1.0, 7, 2000.0, init="uniform", tolerance=NEVER, tau=0.0, max_iterations=SWEEPS
            ),
            **{name: each_row(lambda x, f=f: f(x, 2000.0, 0.0, 7, 0, 1, NEVER)) for name, f in ports.items()},
        }
    if method == "EMD":
        return {
            "arcforge": partial(arcforge.emd, workers=1),
            "pyemd-rs": each_row(partial(pyemd_rs.emd, max_iteration=SIFT_LIMIT)),
            "modewise": lambda x: modewise.emd(x, 1.0),
            "EMD-signal": each_row(PyEMD.EMD(MAX_ITERATION=SIFT_LIMIT)),
        }
    if method == "EEMD":

        def emd_signal_eemd(x: np.ndarray) -> np.ndarray:
            # Its noise is relative to the signal's range.
            return PyEMD.EEMD(trials, 0.2 * x.std() / np.ptp(x), parallel=False)(x)

        return {
            "arcforge": partial(arcforge.eemd, trials=trials, seed=seed, workers=1),
            "modewise": lambda x: modewise.eemd(x, 1.0, trials=trials, seed=seed),
            "EMD-signal": each_row(emd_signal_eemd),
        }
    return {
        "arcforge": partial(arcforge.ceemdan, trials=trials, seed=seed, workers=1),
        "pyemd-rs": each_row(
            partial(pyemd_rs.ceemdan, trials=trials, epsilon=0.2, seed=seed, parallel=False)
        ),
        "modewise": lambda x: modewise.ceemdan(x, 1.0, trials=trials, seed=seed),
        "modewise, ten sifts": lambda x: modewise.ceemdan(x, 1.0, trials=trials, seed=seed, stop="fixed"),
        "EMD-signal": each_row(PyEMD.CEEMDAN(trials, 0.2, parallel=False, seed=seed)),
    }


METHODS = ("VMD", "EMD", "EEMD", "CEEMDAN")


def two_tones(samples: int = 1000) -> np.ndarray:
    n = np.arange(samples)
    return np.stack([0.5 * np.sin(2 * np.pi * n / 20), np.sin(2 * np.pi * n / 200)])


def arcing_current(samples: int, signals: int = 1) -> np.ndarray:
    """Mains at 1,000 samples a cycle with flat shoulders, a third harmonic and noise, in ADC steps."""
    generator = np.random.default_rng(2024)
    angle = 2 * np.pi * (np.arange(samples) / 1000 + generator.random((signals, 1)))
    current = 10 * np.sin(angle) * (np.abs(np.sin(angle)) > 0.25) + np.sin(3 * angle)
    return np.round((current + generator.normal(0, 0.15, angle.shape)) / 0.05) * 0.05


def signals_of_1000() -> dict[str, np.ndarray]:
    n = np.arange(1000)
    return {
        "two tones": two_tones().sum(axis=0),
        "white noise": np.random.default_rng(99).standard_normal(1000),
        "chirp on a tone": np.sin(2 * np.pi * (0.005 * n + 1e-4 * n**2)) + np.sin(2 * np.pi * n / 333),
        "arcing current": arcing_current(1000)[0],
    }


def cpu_s_in_child(call: Call, x: np.ndarray, calls: int, limit_s: int | None = None) -> float:
    """The least CPU time of `calls` calls; infinite if the child was stopped at `limit_s`."""
    context = multiprocessing.get_context("fork")
    least = context.Value("d", math.inf, lock=False)

    def repeat() -> None:
        if limit_s:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_CPU, (limit_s, limit_s + 1))
        least.value = min(timeit.repeat(lambda: call(x), timer=time.process_time, number=1, repeat=calls))

    child = context.Process(target=repeat)
    child.start()
    child.join()
    if child.exitcode not in (0, -signal.SIGXCPU):
        raise RuntimeError(f"a contender failed with exit code {child.exitcode}")
    return least.value


def least_cpu_s(call: Call, x: np.ndarray, limit_s: int) -> float:
    first = cpu_s_in_child(call, x, 1, limit_s)
    # Under a CPU limit Linux counts time in whole ticks, so short calls are timed again without one.
    return (
        first if first > LONG_CALL_S else cpu_s_in_child(call, x, max(3, int(REPEAT_FOR_S / (first + 0.002))))
    )


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def milliseconds(seconds: float) -> str:
    return f"{float(f'{seconds * 1e3:.3g}'):,g}"


def compare(
    title: str, cases: Iterable[tuple[str, np.ndarray]], limit_s: int, every_peer: bool = False
) -> None:
    for method in METHODS:
        names = [name for name in contenders(method) if every_peer or name not in SLOWER_PEERS]
        print_header(f"{method}, ms: {title}", "input", *names, "lead")
        for name, x in cases:
            # Fewer trials on long signals keep the peers within reach.
            trials = min(100, max(2, 200_000 // x.shape[1]))
            cells, times = [], []
            for call in map(contenders(method, trials).__getitem__, names):
                # A peer already three times slower than the best one cannot change the lead.
                limit = min([limit_s, *(math.ceil(3 * t) + 3 for t in times[1:])])
                seconds = least_cpu_s(call, x, limit)
                times.append(min(seconds, limit))
                cells.append(milliseconds(seconds) if seconds < math.inf else f"over {milliseconds(limit)}")
            bound = "over " if min(times[1:]) == limit_s else ""
            label = f"{name}, {trials} trials" if trials < 100 and method in ("EEMD", "CEEMDAN") else name
            print_row(label, *cells, f"{bound}{min(times[1:]) / times[0]:.1f}x")


def rows_of(result: Any) -> np.ndarray:
    """The IMFs and residue of a batch of one, whoever made it."""
    if isinstance(result, list):
        return np.vstack(result[0])
    if hasattr(result, "imfs"):
        return np.vstack([result.imfs[0], result.residue])
    return np.reshape(result.modes, (result.n_modes, -1))


def tone_errors(rows: np.ndarray, tones: np.ndarray) -> np.ndarray:
    """For each tone, the relative error over the middle 80% of the best sum of up to three adjacent rows."""
    middle = slice(rows.shape[1] // 10, -(rows.shape[1] // 10))
    sums = np.array(
        [rows[i : i + width, middle].sum(axis=0) for i in range(len(rows)) for width in (1, 2, 3)]
    )
    return np.array([np.linalg.norm(sums - t, axis=1).min() / np.linalg.norm(t) for t in tones[:, middle]])


def accuracy() -> None:
    generator, n = np.random.default_rng(7), np.arange(1000)
    pairs = []
    for _ in range(20):
        fast = generator.uniform(10, 40)
        periods = np.array([[fast], [fast * generator.uniform(4, 10)]])
        amplitudes = np.array([[generator.uniform(0.3, 1)], [1]])
        pairs.append(amplitudes * np.sin(2 * np.pi * (n / periods + generator.random((2, 1)))))

    def errors(method: str, name: str, tones: np.ndarray, seed: int) -> np.ndarray:
        calls = contenders(method, seed=seed)
        calls["arcforge, Torres"] = partial(calls["arcforge"], form="torres")
        return 100 * tone_errors(rows_of(calls[name](tones.sum(axis=0)[None])), tones)

    columns = ("two tones, seed 0", "worst of 10 seeds", "mean of 20 random pairs")
    print_header("Error in the fast / slow tone, %", "method", *columns)
    for method, names in {
        "CEEMDAN": ("arcforge", "arcforge, Torres", "pyemd-rs", "modewise"),
        "EEMD": ("arcforge", "modewise"),
    }.items():
        for name in names:
            by_seed = np.array([errors(method, name, two_tones(), seed) for seed in range(10)])
            by_pair = np.array([errors(method, name, pair, seed) for seed, pair in enumerate(pairs)])
            found = (by_seed[0], by_seed.max(axis=0), by_pair.mean(axis=0))
            print_row(f"{method}, {name}", *(f"{fast:.1f} / {slow:.1f}" for fast, slow in found))


def startup() -> None:
    run = partial(
        subprocess.run, [sys.executable, "-c", "import arcforge; arcforge.vmd(range(1000))"], check=True
    )
    clock_s = min(timeit.repeat(run, number=1, repeat=3))
    cpu_s = min(timeit.repeat(run, timer=lambda: sum(os.times()[2:4]), number=1, repeat=3))
    print(
        f"\nA new interpreter, the import and a first vmd: {clock_s:.2f} s by the clock, {cpu_s:.2f} s of CPU"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help="the tables to make (default: all)")
    parser.add_argument("--limit", type=int, default=10, help="CPU seconds for one call (default: 10)")
    options = parser.parse_args()
    lengths = (200, 997, 4099, 10_000, 100_003, 1_000_000)
    parts: dict[str, Callable[[], None]] = {
        "signals": lambda: compare(
            "1,000 samples",
            [(name, x[None]) for name, x in signals_of_1000().items()],
            options.limit,
            every_peer=True,
        ),
        "sizes": lambda: compare(
            "an arcing current", [(f"{n:,} samples", arcing_current(n)) for n in lengths], options.limit
        ),
        "batches": lambda: compare(
            "batches of arcing currents",
            [(f"{count} x {n:,}", arcing_current(n, count)) for count, n in ((100, 200), (32, 1000))],
            options.limit,
        ),
        "accuracy": accuracy,
        "startup": startup,
    }
    if unknown := set(options.parts) - set(parts):
        parser.error(f"unknown part {', '.join(sorted(unknown))}; choose from {', '.join(parts)}")

    warnings.simplefilter("ignore", DeprecationWarning)
    # Load the numba kernels once, for the children to inherit. The Rust peers hang in a child once the
    # parent has called them, which is also why the timed parts always come before `accuracy`.
    for method, name in (("VMD", "arcforge"), ("VMD", "fast-vmdpy"), ("EMD", "arcforge")):
        contenders(method)[name](arcing_current(200))
    for name, part in parts.items():
        if name in (options.parts or parts):
            part()


if __name__ == "__main__":
    main()
