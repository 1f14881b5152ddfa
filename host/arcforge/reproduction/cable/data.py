"""The records that every method trains and is tested on."""

from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from arcforge.decomposition.features import FEATURES, vmd_features
from arcforge.parallel import parallel_map
from arcforge.reproduction.results import Job
from arcforge.simulation import feeder
from arcforge.simulation.feeder import CLASSES, NOISE_LEVELS_DB, RECORD_FRAMES
from arcforge.simulation.feeder.recordings import (
    CYCLE_FRAMES,
    FORMAT,
    RecordingSet,
    stored_arrays,
    with_noise,
)
from arcforge.training.classifier_feeder import Split, feeder_front_end
from arcforge_codegen.description import Adc
from arcforge_codegen.host import HostFrontEnd

LEVELS = len(NOISE_LEVELS_DB)

_SEED = 0
_TINY = 1e-12
_LATEST_ONSET = round(2.6 * CYCLE_FRAMES)


class Windows:
    """Each recording gives a window for each level of noise, with the onset at a place of its own.

    Arrays hold all the clean windows, then all those of the next level.
    """

    def __init__(self, count: int, job: Job) -> None:
        self.job, self.adc = job, Adc(feeder.ADC_BITS, (feeder.FULL_SCALE_A,))
        onsets = range(_LATEST_ONSET, _LATEST_ONSET + 1)
        self.recordings = RecordingSet(count, RECORD_FRAMES + CYCLE_FRAMES, onsets, self.adc, _SEED)
        self.origin = repr((FORMAT, self.recordings))
        self.labels = np.tile(self.recordings.labels, LEVELS)
        self.clean = np.arange(LEVELS * count) < count
        self.by_recording = Split.by_recording(count).tiled(LEVELS)
        self.front_end = feeder_front_end("tuned", self.adc)

    @property
    def description(self) -> str:
        split = Split.by_recording(self.recordings.count)
        return (
            f"Ours are {self.recordings.count:,} recordings from as many simulated feeders: "
            f"{split.train.sum():,} to train on, {split.validation.sum():,} to choose the weights, "
            f"and {split.test.sum():,} to test."
        )

    @property
    def by_window(self) -> Split:
        """The same shares, dealt anew at each level, so that most test windows overlap a training window."""
        rng, turns = np.random.default_rng(_SEED), np.arange(self.recordings.count).reshape(-1, len(CLASSES))
        order = np.concatenate([rng.permutation(turns).ravel() for _ in range(LEVELS)])
        split = self.by_recording
        return Split(split.train[order], split.validation[order], split.test[order])

    @cached_property
    def counts(self) -> NDArray[np.int16]:
        recordings = self.recordings.stored(self.job.folder / "recordings.npz", self.job.workers)["counts"]
        rng, counts = (
            np.random.default_rng(_SEED),
            np.empty((LEVELS, len(recordings), RECORD_FRAMES), np.int16),
        )
        for level, snr_db in enumerate(NOISE_LEVELS_DB):
            for index, start in enumerate(rng.integers(CYCLE_FRAMES, size=len(recordings))):
                window = recordings[index, start : start + RECORD_FRAMES]
                counts[level, index] = with_noise(window, snr_db, self.adc, rng, slice(None))
        return counts.reshape(-1, RECORD_FRAMES)

    @cached_property
    def vmd(self) -> NDArray[np.float64]:
        """The paper's 42 features, in floating point, with a sliding RMS over one cycle.

        Amplitudes and energy shares span decades, and the paper's CNN does better on their logarithms.
        """

        def of_level(level: int) -> dict[str, NDArray[np.float64]]:
            amps = np.split(self.counts, LEVELS)[level] * self.adc.units_per_count
            options = {"modes": 7, "alpha": 2000, "tau": 0, "rate": feeder.RATE_HZ}
            return {"features": vmd_features(amps, window=CYCLE_FRAMES, workers=self.job.workers, **options)}

        stored = (
            stored_arrays(self.job.folder / f"vmd-{level}.npz", self.origin, partial(of_level, level))
            for level in range(LEVELS)
        )
        features = np.concatenate([arrays["features"] for arrays in stored])
        sizes = np.resize(
            [name not in ("zero_crossings", "centre_hz") for name in FEATURES], features.shape[1]
        )
        features[:, sizes] = np.log(features[:, sizes] + _TINY)
        return features

    @cached_property
    def waveforms(self) -> NDArray[np.int16]:
        """The tuned method's features, from the device's own C."""
        host, parts = HostFrontEnd(self.front_end), [part.ravel() for part in np.split(self.counts, LEVELS)]
        return np.concatenate(
            list(parallel_map(host.features, parts, "Computing features", self.job.workers, in_process=True))
        )
