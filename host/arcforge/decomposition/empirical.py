"""Empirical mode decomposition and its ensembles: a signal as intrinsic mode functions and a residue."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Literal, TypeVar, get_args

import numpy as np
from numpy.typing import ArrayLike

from arcforge.decomposition import arguments
from arcforge.decomposition.batches import map_blocks
from arcforge.decomposition.ensembles import Ensemble, Method
from arcforge.decomposition.sifting import Sifting, imfs_of
from arcforge.errors import InputError

R = TypeVar("R")
Ends = Literal["mirror", "extrapolate"]

MAX_TRIALS = 100_000
MAX_SIFTS = 100_000
# The same number of sifts in every trial keeps an IMF in the same band across trials (Wu and Huang).
_ENSEMBLE_SIFTS = 10
_EMD_SIFTS = 100
# Samples sifted in one job of a batch, counting every trial: some tens of milliseconds.
_JOB_SAMPLES = 1 << 18
# A batch shares its noise modes while they are at most this many values (512 MiB).
_SHARED_VALUES = 1 << 26


@dataclass(frozen=True, eq=False)
class IntrinsicModes:
    """For a batch, each field has the signals on an extra first axis."""

    imfs: np.ndarray
    """(IMFs, samples), fastest first. In a batch, rows of zeros bring every signal to the same count."""
    residue: np.ndarray
    """(samples,): the signal less the sum of its IMFs."""


@dataclass(frozen=True)
class EmdSettings:
    """The arguments of `emd`, `eemd` and `ceemdan`, which see. None is the method's own default."""

    method: Method
    trials: int = 100
    noise: float = 0.2
    seed: int = 0
    max_imfs: int | None = None
    sifts: int | None = None
    stop_early: bool | None = None
    ends: Ends | None = None

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            raise InputError(f"method must be one of {', '.join(get_args(Method))}, not {self.method!r}")
        arguments.whole("trials", self.trials, 1, MAX_TRIALS)
        arguments.non_negative("noise", self.noise, 100)
        arguments.whole("seed", self.seed, 0)
        if self.max_imfs is not None:
            arguments.whole("max_imfs", self.max_imfs, 1)
        if self.sifts is not None:
            arguments.whole("sifts", self.sifts, 1, MAX_SIFTS)
        if self.ends not in (None, *get_args(Ends)):
            raise InputError(f"ends must be 'mirror' or 'extrapolate', not {self.ends!r}")

    @property
    def rule(self) -> Sifting:
        plain = self.method == "emd"
        # Extrapolated ends leak less into the slow IMFs. EMD and Torres's form keep the mirror of the
        # implementations that published work relies on, so that their results can be compared with it.
        mirror = self.method in ("emd", "ceemdan-torres") if self.ends is None else self.ends == "mirror"
        return Sifting(
            int(self.sifts or (_EMD_SIFTS if plain else _ENSEMBLE_SIFTS)),
            plain if self.stop_early is None else bool(self.stop_early),
            mirror,
        )

    def most_imfs(self, samples: int) -> int:
        # Each IMF has about half the extrema of the one before, or somewhat more after many sifts.
        ample = 3 + 5 * samples.bit_length() // 4
        return min(int(self.max_imfs or ample), ample)


def map_imfs(
    finish: Callable[[np.ndarray, np.ndarray], R],
    signals: np.ndarray,
    settings: EmdSettings,
    workers: int | None,
) -> Iterator[R]:
    """Yield `finish(imfs, signal)` for each signal, so that a caller need not keep the IMFs."""
    workers = arguments.worker_count(workers)
    count, samples = signals.shape
    most, trials = settings.most_imfs(samples), int(settings.trials)
    decompose: Callable[[np.ndarray], np.ndarray]
    if settings.method == "emd":
        decompose, trials = partial(imfs_of, rule=settings.rule, most=most), 1
    else:
        ensemble = Ensemble(
            settings.method,
            samples,
            trials,
            float(settings.noise),
            int(settings.seed),
            settings.rule,
            most,
            workers,
        )
        if count > 1 and trials * samples * most <= _SHARED_VALUES:
            ensemble = ensemble.for_batch()
        else:
            # The threads go to one signal's trials, so that only one signal's noise is in memory.
            workers = 1
        decompose = ensemble.imfs
    held_noises = trials if settings.method.startswith("ceemdan") else 1
    arguments.require_memory((most + held_noises) * samples, "ask for fewer samples, IMFs or trials")

    def work(block: np.ndarray) -> list[R]:
        results = []
        for signal in block:
            unit = arguments.unit_of(signal)
            imfs = decompose(signal / unit)
            imfs *= unit
            results.append(finish(imfs, signal))
        return results

    name = settings.method.upper().removesuffix("-TORRES")
    return chain.from_iterable(map_blocks(work, signals, _JOB_SAMPLES // trials, name, workers))


def _decompose(x: ArrayLike, settings: EmdSettings, workers: int | None) -> IntrinsicModes:
    signals = arguments.as_signals(x)
    samples = signals.shape[-1]
    usual_imfs = min(settings.most_imfs(samples), samples.bit_length())
    arguments.require_memory(signals.size * usual_imfs, "pass fewer signals at a time, or use imf_features")
    each = list(map_imfs(lambda imfs, _: imfs, signals.reshape(-1, samples), settings, workers))
    if signals.ndim == 1:
        (imfs,) = each
    else:
        imfs = np.zeros((len(each), max(map(len, each)), samples))
        # Emptying the list as the array fills keeps the batch from being held twice.
        while each:
            last = each.pop()
            imfs[len(each), : len(last)] = last
    return IntrinsicModes(imfs, signals - imfs.sum(axis=-2))


def emd(
    x: ArrayLike,
    *,
    max_imfs: int | None = None,
    sifts: int = _EMD_SIFTS,
    stop_early: bool = True,
    ends: Ends | None = None,
    workers: int | None = None,
) -> IntrinsicModes:
    """Empirical mode decomposition (Huang et al., 1998) of `x`, (samples,) or (signals, samples).

    Args:
        max_imfs: Stop after this many IMFs; None goes on until the residue has at most two extrema.
        sifts: The most sifts for each IMF.
        stop_early: End an IMF's sifting as soon as it meets the IMF condition and has settled.
        ends: How envelopes reach the ends: "mirror" the nearest extrema, or "extrapolate" them. None
            mirrors in EMD and Torres's CEEMDAN, and extrapolates in EEMD and the improved CEEMDAN.
        workers: Threads for a batch; None is one for each core.
    """
    return _decompose(
        x, EmdSettings("emd", max_imfs=max_imfs, sifts=sifts, stop_early=stop_early, ends=ends), workers
    )


def eemd(
    x: ArrayLike,
    trials: int = EmdSettings.trials,
    noise: float = EmdSettings.noise,
    seed: int = EmdSettings.seed,
    workers: int | None = None,
    *,
    max_imfs: int | None = None,
    sifts: int = _ENSEMBLE_SIFTS,
    stop_early: bool = False,
    ends: Ends | None = None,
) -> IntrinsicModes:
    """Ensemble EMD (Wu and Huang, 2009): the mean IMFs of `trials` noisy copies of `x`.

    `noise` is relative to each signal's standard deviation. The residue takes back the noise that did not
    average out, `noise / sqrt(trials)` of it. The other arguments are as in `emd`.
    """
    return _decompose(x, EmdSettings("eemd", trials, noise, seed, max_imfs, sifts, stop_early, ends), workers)


def ceemdan(
    x: ArrayLike,
    trials: int = EmdSettings.trials,
    noise: float = EmdSettings.noise,
    seed: int = EmdSettings.seed,
    workers: int | None = None,
    *,
    form: Literal["improved", "torres"] = "improved",
    max_imfs: int | None = None,
    sifts: int = _ENSEMBLE_SIFTS,
    stop_early: bool = False,
    ends: Ends | None = None,
) -> IntrinsicModes:
    """Complete ensemble EMD with adaptive noise, which averages the trials after every IMF.

    `form` is "improved" (Colominas et al., 2014) or "torres" (Torres et al., 2011). `noise` is relative to
    the standard deviation of what remains of the signal. The other arguments are as in `emd`.
    """
    if form not in ("improved", "torres"):
        raise InputError(f"form must be 'improved' or 'torres', not {form!r}")
    method: Method = "ceemdan" if form == "improved" else "ceemdan-torres"
    return _decompose(x, EmdSettings(method, trials, noise, seed, max_imfs, sifts, stop_early, ends), workers)
