"""Variational mode decomposition: a signal as a few modes, each compact around a centre frequency."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.fft import dct, idct

from arcforge.decomposition import arguments, sweeps
from arcforge.decomposition.batches import map_blocks
from arcforge.errors import InputError

R = TypeVar("R")
Start = Literal["uniform", "zero", "random"] | ArrayLike

MAX_MODES = 1000
# Bin updates in one job of a batch: some tens of milliseconds.
_JOB_UPDATES = 200_000_000
_JOB_SAMPLES = 65_536


@dataclass(frozen=True, eq=False)
class VariationalModes:
    """For a batch, each field has the signals on an extra first axis."""

    modes: np.ndarray
    """(modes, samples), in ascending order of centre."""
    centres_hz: np.ndarray
    """(modes,), in cycles a sample when no rate was given."""
    iterations: int | np.ndarray
    """Sweeps made. Fewer than `max_iterations` means that the tolerance was met."""


@dataclass(frozen=True, eq=False)
class VmdSettings:
    """The arguments of `vmd`, which see. They are checked on creation."""

    modes: int = 7
    alpha: float = 2000
    rate: float = 1.0
    max_iterations: int = 500
    tolerance: float = 1e-9
    tau: float = 0.0
    dc: bool = False
    init: Start = "uniform"
    seed: int = 0

    def __post_init__(self) -> None:
        arguments.whole("modes", self.modes, 1, MAX_MODES)
        if arguments.positive("alpha", self.alpha, 1e30) < 1e-30:
            raise InputError(f"alpha must be at least 1e-30, not {self.alpha!r}")
        arguments.positive("rate", self.rate)
        arguments.whole("max_iterations", self.max_iterations, 1, 10_000_000)
        arguments.non_negative("tolerance", self.tolerance)
        arguments.non_negative("tau", self.tau, 2)
        arguments.whole("seed", self.seed, 0)

    def starting_centres(self, samples: int) -> np.ndarray:
        """In cycles a sample."""
        if not isinstance(self.init, str):
            centres = arguments.real_array("init", self.init) / self.rate
            if centres.shape != (self.modes,) or centres.min() < 0 or centres.max() > 0.5:
                raise InputError(
                    f"init must be {self.modes} frequencies from 0 to {self.rate / 2:g} (rate / 2)"
                )
        elif self.init == "uniform":
            centres = 0.5 / self.modes * np.arange(self.modes)
        elif self.init == "zero":
            centres = np.zeros(self.modes)
        elif self.init == "random":
            # Even on a log scale, from one cycle in the record up to half the rate.
            centres = np.sort((samples / 2) ** np.random.default_rng(self.seed).random(self.modes)) / samples
        else:
            raise InputError(f"init must be 'uniform', 'zero', 'random' or frequencies, not {self.init!r}")
        if self.dc:
            centres[0] = 0.0
        return centres


def _decompose_block(signals: np.ndarray, settings: VmdSettings, start: np.ndarray) -> VariationalModes:
    count, samples = signals.shape
    spectra = np.empty((count, settings.modes, samples))
    centres = np.tile(start, (count, 1))
    iterations = np.empty(count, dtype=np.int64)
    units = np.array([arguments.unit_of(signal) for signal in signals])
    table, sums = sweeps.spectra_table(settings.modes, samples), np.empty((3, settings.modes))
    for n, spectrum in enumerate(dct(signals / units[:, None], overwrite_x=True)):
        table.fill(0.0)
        table[sweeps.RESIDUAL, :samples] = spectrum
        iterations[n] = sweeps.iterate(
            table,
            samples,
            centres[n],
            float(settings.alpha),
            float(settings.tau),
            bool(settings.dc),
            int(settings.max_iterations),
            float(settings.tolerance),
            sums,
        )
        order = np.argsort(centres[n], kind="stable")
        centres[n] = centres[n, order]
        spectra[n, np.argsort(order)] = table[sweeps.FIRST_MODE :, :samples]
    modes = idct(spectra, overwrite_x=True)
    modes *= units[:, None, None]
    return VariationalModes(modes, centres * settings.rate, iterations)


def map_modes(
    finish: Callable[[VariationalModes], R], signals: np.ndarray, settings: VmdSettings, workers: int | None
) -> Iterator[R]:
    """Yield `finish` of each block of decomposed signals, so that a caller need not keep the modes."""
    samples = signals.shape[1]
    start = settings.starting_centres(samples)
    arguments.require_memory((2 * int(settings.modes) + 4) * samples, "ask for fewer modes or samples")
    job_samples = min(_JOB_SAMPLES, _JOB_UPDATES // (int(settings.modes) * int(settings.max_iterations)))
    return map_blocks(
        lambda block: finish(_decompose_block(block, settings, start)),
        signals,
        job_samples,
        "VMD",
        arguments.worker_count(workers),
    )


def vmd(
    x: ArrayLike,
    modes: int = VmdSettings.modes,
    alpha: float = VmdSettings.alpha,
    rate: float = VmdSettings.rate,
    max_iterations: int = VmdSettings.max_iterations,
    tolerance: float = VmdSettings.tolerance,
    *,
    tau: float = VmdSettings.tau,
    dc: bool = VmdSettings.dc,
    init: Start = VmdSettings.init,
    seed: int = VmdSettings.seed,
    workers: int | None = None,
) -> VariationalModes:
    """Decompose `x`, of shape (samples,) or (signals, samples), into narrow-band modes.

    Args:
        modes: How many modes, K.
        alpha: Narrowness. A mode is filtered by `1 / (1 + alpha * (f - centre)**2)`, f in cycles a sample.
        rate: Samples a second. It sets the unit of `centres_hz` and of `init`, and nothing else.
        max_iterations: The most sweeps over the modes.
        tolerance: Stop once the modes' squared changes, each relative to its energy, add up to less.
            0 runs every sweep.
        tau: Step of the multiplier that makes the modes add up to `x`. 0 leaves noise out of the modes.
        dc: Hold the first mode's centre at 0.
        init: Starting centres: "uniform" (`0.5 * k / K`), "zero", "random" (by `seed`), or K frequencies.
        workers: Threads for a batch; None is one for each core.
    """
    settings = VmdSettings(modes, alpha, rate, max_iterations, tolerance, tau, dc, init, seed)
    signals = arguments.as_signals(x)
    if signals.ndim == 1:
        (one,) = map_modes(lambda block: block, signals[None], settings, workers)
        return VariationalModes(one.modes[0], one.centres_hz[0], int(np.sum(one.iterations)))

    arguments.require_memory(signals.size * int(modes), "pass fewer signals at a time, or use vmd_features")
    count, samples = signals.shape
    all_modes, centres = np.empty((count, modes, samples)), np.empty((count, modes))
    iterations = np.empty(count, dtype=np.int64)
    done = 0
    for block in map_modes(lambda block: block, signals, settings, workers):
        rows = slice(done, done + len(block.modes))
        all_modes[rows], centres[rows], iterations[rows] = block.modes, block.centres_hz, block.iterations
        done = rows.stop
    return VariationalModes(all_modes, centres, iterations)
