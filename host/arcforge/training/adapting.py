"""Teaching a trained staged network a lab's recordings, while it keeps its answers on simulated circuits."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from arcforge.datasets.trips import TripExample
from arcforge.training.fitting import Regime, fit
from arcforge.training.networks.staged import StagedNetwork
from arcforge.training.trips import BATCH, highest, stacked, trip_losses

EACH_BATCH = 12
"""Recorded examples, and as many simulated ones."""

# A few recordings are soon learnt. What carries over to others is a margin from the threshold, in logits.
_ARC_MARGIN, _HEALTHY_MARGIN = 4.0, 2.0
# Of a false trip, a miss and the windows' labels. An arc's row also covers half-cycles that do not burn.
_RECORDED_WEIGHTS = torch.tensor([1 / 3, 1, 0.3])
# Any stir costs the circuits that are near the threshold, and labels stir: the network would learn these few.
_OWN_ANSWERS_WEIGHT = 5.0
# Logits matter less beyond this. They still count, or a margin would be spent before anything held it.
_DECIDING_LOGIT = 4.0
_EASY_CHANCE = 0.3


def _deciding(logits: torch.Tensor, trips: torch.Tensor) -> list[torch.Tensor]:
    """Every logit, and each capture's highest where it must not trip, and where it must."""
    parts = logits, highest(logits, trips < 0), highest(logits, trips > 0)
    return [_DECIDING_LOGIT * torch.asinh(part / _DECIDING_LOGIT) for part in parts]


@dataclass(frozen=True)
class Replay:
    """Simulated circuits with a network's own answers, which hold it in place far better than labels do."""

    examples: Sequence[TripExample]
    logits: torch.Tensor
    chances: NDArray[np.float64]
    """Higher for those near a threshold."""

    @classmethod
    def of(cls, network: StagedNetwork, examples: Sequence[TripExample]) -> "Replay":
        batches = (stacked(examples[start : start + BATCH]) for start in range(0, len(examples), BATCH))
        with torch.no_grad():
            logits, trips = map(torch.cat, zip(*((network(*b[:3]), b[4]) for b in batches), strict=True))
        near_trip = torch.sigmoid((highest(logits, trips < 0) + 5) / 1.5)
        near_miss = torch.sigmoid((5 - highest(logits, trips > 0)) / 1.5) * (trips > 0).any(1)
        chances = (_EASY_CHANCE + near_trip + near_miss).double().numpy()
        return cls(examples, logits, chances / chances.sum())


@dataclass(frozen=True)
class _Adapting:
    recorded: Sequence[TripExample]
    replay: Replay | None
    rng: np.random.Generator

    def batches(self, steps: int) -> range:
        return range(steps)

    def loss(self, network: StagedNetwork, _: int) -> torch.Tensor:
        replay, own = self.replay, EACH_BATCH if self.replay else 2 * EACH_BATCH
        batch = [self.recorded[n] for n in self.rng.integers(len(self.recorded), size=own)]
        if replay:
            chosen = self.rng.choice(len(replay.examples), EACH_BATCH, p=replay.chances)
            batch += [replay.examples[n] for n in chosen]
        *inputs, arcs, trips, weights = stacked(batch)
        logits = network(*inputs)
        margins = _ARC_MARGIN * (trips[:own] > 0) - _HEALTHY_MARGIN * (trips[:own] < 0)
        stricter = logits[:own] - torch.stack([0 * margins, margins], 2)
        loss = (trip_losses(stricter, arcs[:own], trips[:own], weights[:own]) @ _RECORDED_WEIGHTS).mean()
        if not replay:
            return loss
        now, before = (_deciding(each, trips[own:]) for each in (logits[own:], replay.logits[chosen]))
        return loss + _OWN_ANSWERS_WEIGHT * sum(map(functional.smooth_l1_loss, now, before))

    def check(self, network: StagedNetwork) -> None:
        """The last weights are kept, since held-out recordings are for scores and the threshold."""


def adapted(
    network: StagedNetwork,
    recorded: Sequence[TripExample],
    replay: Replay | None,
    steps: int,
    rate: float,
    rng: np.random.Generator,
    description: str,
) -> StagedNetwork:
    network = deepcopy(network)
    fit(network, _Adapting(recorded, replay, rng), Regime("muon", rate, 0, "trapezoid"), steps, description)
    return network
