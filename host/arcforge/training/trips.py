"""Training a staged network on the trip itself, from fresh circuits of which only the hard ones are kept."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
import torch
from torch.nn import functional

from arcforge.datasets.trips import TripExample, TripSource
from arcforge.parallel import parallel_map
from arcforge.training.fitting import Regime, fit
from arcforge.training.networks.staged import StagedNetwork
from arcforge_codegen.front_ends.phase import PLAIN_FEATURES

BATCH = 32
ROUND_CIRCUITS = 4000

_PART_CIRCUITS = 50
_ROUNDS_KEPT = 4
_WEIGHT_DECAY = 0.04
_FALSE_TRIP_WEIGHT = 3.0
_WINDOW_WEIGHT = 1.0
# Some arcs leave no trace in the current, and chasing those costs false trips, so their loss flattens here.
_HOPELESS_LOSS = 3.0
_SHARPNESS = 2.0
_FAR_BELOW = -30.0
# A circuit is kept this many times on average, and more by each of its losses, up to these bounds. Healthy
# circuits that nearly trip are rare, and decide the threshold.
_EASY_COPIES = 0.08
_MOST_COPIES = torch.tensor([3.0, 1.0, 0.4])
# Of each batch, these go without VMD, so that the same weights serve a project that turns it off.
_WITHOUT_VMD = 6
_STRIDE_POINTS = 8
# Softened, a teacher also says how near each window comes to a trip.
_TEMPERATURE, _TEACHER_WEIGHT = 2.0, 8.0


def in_parts(numbers: Sequence[int]) -> list[Sequence[int]]:
    return [numbers[start : start + _PART_CIRCUITS] for start in range(0, len(numbers), _PART_CIRCUITS)]


def stacked(examples: Sequence[TripExample]) -> list[torch.Tensor]:
    """The network's three inputs, and then the three targets."""
    return [torch.from_numpy(np.stack(column)) for column in list(zip(*examples, strict=True))[:6]]


def highest(logits: torch.Tensor, chosen: torch.Tensor) -> torch.Tensor:
    """The soft maximum of each capture's trip logit over its chosen windows."""
    return (_SHARPNESS * logits[..., 1].where(chosen, _FAR_BELOW)).logsumexp(1) / _SHARPNESS


def trip_losses(
    logits: torch.Tensor, arcs: torch.Tensor, trips: torch.Tensor, weights: torch.Tensor
) -> torch.Tensor:
    """For each capture, the losses of a false trip, of a missed one, and of its windows' labels.

    Its highest trip logit must be low before an arc, and high before the arc's limit.
    """
    false_trip, miss = (
        functional.softplus(highest(logits, trips < 0)),
        functional.softplus(-highest(logits, trips > 0)),
    )
    windows = (functional.softplus(-arcs * logits[..., 0]) * (arcs != 0)).mean(1)
    misses = weights * _HOPELESS_LOSS * torch.log1p(miss / _HOPELESS_LOSS)
    return torch.stack([_FALSE_TRIP_WEIGHT * false_trip, misses, _WINDOW_WEIGHT * windows], 1)


@dataclass(frozen=True)
class _Tripping:
    simulated: Sequence[TripExample]
    rng: np.random.Generator

    def batches(self, steps: int) -> Iterator[list[TripExample]]:
        for _ in range(steps):
            yield [self.simulated[n] for n in self.rng.integers(len(self.simulated), size=BATCH)]

    def loss(self, network: StagedNetwork, batch: list[TripExample]) -> torch.Tensor:
        traces, features, mains, *targets = stacked(batch)
        features[:_WITHOUT_VMD, :, PLAIN_FEATURES:] = 0
        # Where the ring of places begins is chance, so each turn against the strides is a new example.
        traces = traces.roll(int(self.rng.integers(_STRIDE_POINTS)), 2)
        logits = network(traces, features, mains)
        loss = trip_losses(logits, *targets).sum(1).mean()
        if taught := [example.taught for example in batch if example.taught is not None]:
            wanted = torch.from_numpy(np.stack(taught) / _TEMPERATURE).sigmoid()
            loss += _TEACHER_WEIGHT * functional.binary_cross_entropy_with_logits(
                logits / _TEMPERATURE, wanted
            )
        return loss

    def check(self, network: StagedNetwork) -> None:
        """The last weights are kept, since validation data is for the threshold."""


def fit_trips(
    network: StagedNetwork,
    simulated: Sequence[TripExample],
    steps: int,
    rate: float,
    rng: np.random.Generator,
    description: str,
    part: tuple[float, float] = (0, 1),
) -> None:
    regime = Regime("muon", rate, _WEIGHT_DECAY, "trapezoid", part=part)
    fit(network, _Tripping(simulated, rng), regime, steps, description)


@dataclass(frozen=True)
class Course:
    """Rounds of fresh circuits. The network learns from the hard ones of the last few rounds."""

    sources: Sequence[TripSource]
    """Circuit n is from source n modulo their count."""
    circuits: int
    replays: float
    """How often each copy of a kept circuit is learnt from, on average."""
    rate: float
    seed: int

    @property
    def rounds(self) -> int:
        return math.ceil(self.circuits / ROUND_CIRCUITS)

    def numbers(self, index: int) -> range:
        return range(self.circuits)[index * ROUND_CIRCUITS :][:ROUND_CIRCUITS]

    def examples(self, numbers: Sequence[int]) -> list[TripExample]:
        sources = (self.sources[number % len(self.sources)] for number in numbers)
        return [
            source.example(source.circuits.capture(n)) for source, n in zip(sources, numbers, strict=True)
        ]

    def _hard(self, network: StagedNetwork, numbers: Sequence[int]) -> list[TripExample]:
        examples = self.examples(numbers)
        batch = stacked(examples)
        with torch.no_grad():
            losses = trip_losses(network(*batch[:3]), *batch[3:])
        copies = _EASY_COPIES + (2 * losses).minimum(_MOST_COPIES).sum(1).numpy()
        copies += np.random.default_rng([self.seed, 0, numbers[0]]).random(len(numbers))
        return [example for example, count in zip(examples, copies, strict=True) for _ in range(int(count))]

    def drawn(
        self, numbers: Sequence[int], workers: int | None, judge: StagedNetwork | None = None
    ) -> list[TripExample]:
        """All of these circuits, or copies of those that `judge` finds hard."""
        if not numbers:
            return []
        work = self.examples if judge is None else partial(self._hard, judge)
        return list(
            chain.from_iterable(parallel_map(work, in_parts(numbers), "Simulating circuits", workers))
        )

    def follow(
        self, network: StagedNetwork, workers: int | None, done: int = 0, kept: Sequence[int] = ()
    ) -> Iterator[list[TripExample]]:
        """Yields the kept examples after each round. A resume needs only their numbers and the weights."""
        by_number = {example.number: example for example in self.drawn(sorted(set(kept)), workers)}
        pool = [by_number[number] for number in kept]
        for index in range(done, self.rounds):
            numbers = self.numbers(index)
            pool = [each for each in pool if each.number >= (index + 1 - _ROUNDS_KEPT) * ROUND_CIRCUITS]
            pool += (hard := self.drawn(numbers, workers, network))
            if steps := round(len(hard) * self.replays / BATCH):
                rng, title = (
                    np.random.default_rng([self.seed, 1, index]),
                    f"Training, {index + 1} of {self.rounds}",
                )
                part = numbers.start / self.circuits, numbers.stop / self.circuits
                fit_trips(network, pool, steps, self.rate, rng, title, part)
            yield pool
