"""The noise-assisted decompositions: EEMD and both forms of CEEMDAN.

Trials form groups whose size depends on the signal's length alone, and the groups' totals are added in
order. That is why a result does not depend on the number of workers, or on the rest of its batch.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, islice
from typing import Literal, NamedTuple

import numpy as np

from arcforge.decomposition.sifting import Sifting, first_imfs, oscillates, summed_imfs
from arcforge.parallel import parallel_map

Method = Literal["emd", "eemd", "ceemdan", "ceemdan-torres"]

_GROUP_SAMPLES = 1 << 17


class _Noise(NamedTuple):
    """What one group of trials adds to the signal at one stage, and its sum over those trials."""

    trials: np.ndarray
    total: np.ndarray

    @classmethod
    def of(cls, trials: np.ndarray) -> "_Noise":
        return cls(trials, trials.sum(axis=0))


@dataclass(frozen=True)
class Ensemble:
    """Decomposes signals of one length with one set of noises."""

    method: Method
    samples: int
    trials: int
    noise: float
    seed: int
    rule: Sifting
    most: int
    workers: int | None
    shared: list[list[_Noise]] | None = None

    def for_batch(self) -> "Ensemble":
        """The same ensemble with its noise computed ahead, to be run on many threads, one signal each."""
        stages = 1 if self.method == "eemd" else self.most
        shared = parallel_map(
            lambda group: list(islice(self._stages(group), stages)), self.groups(), "Noise", self.workers
        )
        return replace(self, shared=list(shared), workers=1)

    def imfs(self, signal: np.ndarray) -> np.ndarray:
        return self._eemd(signal) if self.method == "eemd" else self._ceemdan(signal)

    def groups(self) -> list[range]:
        size = max(1, _GROUP_SAMPLES // self.samples)
        return [range(start, min(start + size, self.trials)) for start in range(0, self.trials, size)]

    def white_noise(self, group: range) -> np.ndarray:
        generator = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(group.start,)))
        return generator.standard_normal((len(group), self.samples))

    def _stages(self, group: range) -> Iterator[_Noise]:
        """One group's noise, stage by stage. In between, it holds only the part not yet sifted."""
        if self.method != "ceemdan":
            yield _Noise.of(self.white_noise(group))
        unsifted = self.white_noise(group)
        for order in count():
            yield _Noise.of(self._take_modes(unsifted, order))

    def _take_modes(self, unsifted: np.ndarray, order: int) -> np.ndarray:
        modes = first_imfs(unsifted, self.rule)
        unsifted -= modes
        # Torres holds the signal-to-noise ratio at every stage. Colominas sets it at the first only, and
        # lets the noise fade as its modes do.
        if self.method == "ceemdan-torres" or order == 0:
            spread = modes.std(axis=1, keepdims=True)
            np.divide(modes, spread, out=modes, where=spread > 0)
        return modes

    def _sources(self) -> list[Iterator[_Noise]]:
        if self.shared is not None:
            return [iter(stages) for stages in self.shared]
        return [self._stages(group) for group in self.groups()]

    def _averaged(
        self, signal: np.ndarray, sources: list[Iterator[_Noise]], most: int, name: str
    ) -> np.ndarray:
        """The mean over the trials of the first `most` IMFs of the signal plus the next stage's noise."""
        work = partial(self._group_total, signal, self.noise * float(signal.std()), most)
        mean = np.zeros((0, self.samples))
        for total in parallel_map(work, sources, name, self.workers, in_process=True):
            if len(total) > len(mean):
                mean, total = total, mean
            mean[: len(total)] += total
        mean /= self.trials
        return mean

    def _group_total(
        self, signal: np.ndarray, gain: float, most: int, source: Iterator[_Noise]
    ) -> np.ndarray:
        noise = next(source)
        total = summed_imfs(signal, noise.trials, gain, self.rule, most)
        if self.method != "ceemdan":
            return total
        # The improved form averages local means, the noisy signal less its first IMF, and takes that from
        # the signal. What is left is each first IMF less the noise that went into it.
        return total.sum(axis=0, keepdims=True) - gain * noise.total

    def _eemd(self, signal: np.ndarray) -> np.ndarray:
        return self._averaged(signal, self._sources(), self.most, "EEMD")

    def _ceemdan(self, signal: np.ndarray) -> np.ndarray:
        sources = self._sources()
        imfs, residue, found = np.zeros((self.most, self.samples)), signal.copy(), 0
        # The noise gives even a step or a single cycle the extrema for a first IMF.
        noisy = self.noise > 0 and np.ptp(signal) > 0
        while found < self.most and ((noisy and found == 0) or oscillates(residue)):
            imfs[found] = self._averaged(residue, sources, 1, f"CEEMDAN, IMF {found + 1}").sum(axis=0)
            residue -= imfs[found]
            found += 1
        imfs.resize((found, self.samples), refcheck=False)
        return imfs
