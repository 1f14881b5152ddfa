"""The records that every method trains and is tested on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from arcforge.datasets.features import captures_of
from arcforge.datasets.shards import simulate_shards
from arcforge.datasets.simulated import FeederEvents
from arcforge.datasets.splits import Split
from arcforge.decomposition.features import FEATURES, vmd_features
from arcforge.parallel import parallel_map
from arcforge.reproduction.results import Job, digest
from arcforge.reproduction.splits import dealt
from arcforge.simulation import feeder
from arcforge.simulation.feeder import CLASSES, NOISE_LEVELS_DB, RECORD_FRAMES
from arcforge.simulation.feeder.recordings import CYCLE_FRAMES, with_noise
from arcforge.store import Stored
from arcforge_codegen.description import Adc
from arcforge_codegen.front_ends.record import RecordFrontEnd
from arcforge_codegen.host import HostFrontEnd

LEVELS = len(NOISE_LEVELS_DB)

_SEED = 0
_TINY = 1e-12
_LATEST_ONSET = round(2.6 * CYCLE_FRAMES)


@dataclass(frozen=True)
class Recordings:
    counts: NDArray[np.int16]
    """A row for each, somewhat longer than a record."""
    labels: NDArray[np.int64]
    classes: Sequence[str]
    adc: Adc
    mains_hz: int
    splits: list[Split]
    description: str
    turn: int = 1
    """How many recordings in a row hold the classes in equal shares, if they take turns."""


def simulated(count: int, job: Job) -> Recordings:
    adc, onsets = (
        Adc.of_current(feeder.ADC_BITS, feeder.FULL_SCALE_A),
        range(_LATEST_ONSET, _LATEST_ONSET + 1),
    )
    events, split = FeederEvents(RECORD_FRAMES + CYCLE_FRAMES, onsets, adc, _SEED), Split.of_feeders(count)
    description = (
        f"Ours are {count:,} recordings from as many simulated feeders: "
        f"{split.train.sum():,} to train on, {split.validation.sum():,} to choose the weights, "
        f"and {split.test.sum():,} to test."
    )
    captures = list(captures_of(simulate_shards(events, count, job.folder, job.workers)))
    counts, labels = np.array([each.counts[:, 0] for each in captures]), np.array([e.label for e in captures])
    return Recordings(counts, labels, CLASSES, adc, feeder.MAINS_HZ, [split], description, len(CLASSES))


class Windows:
    """Each recording gives a window for each level of noise, with the onset at a place of its own.

    Arrays hold all the clean windows, then all those of the next level.
    """

    def __init__(self, recordings: Recordings, job: Job) -> None:
        self.recordings, self.job, self.adc = recordings, job, recordings.adc
        self.count = len(recordings.labels)
        self.labels = np.tile(recordings.labels, LEVELS)
        self.clean = np.arange(LEVELS * self.count) < self.count
        self.by_recording = [split.tiled(LEVELS) for split in recordings.splits]
        self.front_end = RecordFrontEnd(
            feeder.RATE_HZ, recordings.mains_hz, RECORD_FRAMES, self.adc.bits, ((0,),), False, row="waveform"
        )
        self.origin = repr((digest(recordings.counts), self.adc, recordings.mains_hz))

    @property
    def by_window(self) -> list[Split]:
        """The same shares, dealt anew at each level, so that most test windows overlap a training window."""
        rng, turns = np.random.default_rng(_SEED), np.arange(self.count).reshape(-1, self.recordings.turn)
        return dealt(
            self.by_recording, np.concatenate([rng.permutation(turns).ravel() for _ in range(LEVELS)])
        )

    @cached_property
    def counts(self) -> NDArray[np.int16]:
        recordings = self.recordings.counts
        rng, counts = (
            np.random.default_rng(_SEED),
            np.empty((LEVELS, len(recordings), RECORD_FRAMES), np.int16),
        )
        for level, snr_db in enumerate(NOISE_LEVELS_DB):
            for index, start in enumerate(
                rng.integers(recordings.shape[1] - RECORD_FRAMES, size=len(recordings))
            ):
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
            cycle = round(feeder.RATE_HZ / self.recordings.mains_hz)
            return {"features": vmd_features(amps, window=cycle, workers=self.job.workers, **options)}

        stored = (
            Stored(self.job.folder / f"vmd-{level}.npz", self.origin).arrays(partial(of_level, level))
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
            list(parallel_map(host.features, parts, "Computing features", self.job.workers))
        )
