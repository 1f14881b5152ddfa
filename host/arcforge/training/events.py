"""Learning to label a monitor's events, and the reference weights that it starts from."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional

from arcforge.export.torch_layers import folded_layers
from arcforge.simulation import feeder
from arcforge.training import weights
from arcforge.training.networks.records import event_network
from arcforge.training.scaling import STEPS_PER_DEVIATION
from arcforge_codegen.front_ends.event import EventFrontEnd

REFERENCE = Path(__file__).with_name("feeder.npz")

_SMOOTHING = 0.01


def input_names(front_end: EventFrontEnd) -> list[str]:
    """Under other settings, a column of modes holds other features."""
    settings = f" of {front_end.modes}, alpha {front_end.alpha}, {front_end.iterations} iterations"
    return [name + settings * (name in front_end.column_groups["modes"]) for name in front_end.columns]


def as_real(inputs: NDArray[np.int8]) -> NDArray[np.float32]:
    return np.divide(inputs, STEPS_PER_DEVIATION, dtype=np.float32)


def log_probabilities(logits: torch.Tensor) -> torch.Tensor:
    """Of each class, and then of none. That one's score is 0, so an event is unfamiliar if all are below."""
    return functional.pad(logits, (0, 1)).log_softmax(dim=1)


@dataclass(frozen=True)
class Pool:
    """Examples, of which so many are drawn into each batch."""

    inputs: NDArray[np.int8]
    allowed: NDArray[np.bool_]
    """`(examples, classes + 1)`: the answers that are right. The last is that the event is unfamiliar."""
    weights: NDArray[np.float64]
    drawn: int


@dataclass(frozen=True)
class EventLabelling:
    """The objective: the probability of all the right answers together."""

    pools: Sequence[Pool]

    def batches(self, steps: int) -> Iterable[tuple[NDArray[np.int64], ...]]:
        chosen = [torch.multinomial(torch.from_numpy(p.weights), steps * p.drawn, True) for p in self.pools]
        return zip(*(each.view(steps, -1).numpy() for each in chosen), strict=True)

    def loss(self, network: nn.Module, batch: tuple[NDArray[np.int64], ...]) -> torch.Tensor:
        parts = [
            (pool.inputs[rows], pool.allowed[rows]) for pool, rows in zip(self.pools, batch, strict=True)
        ]
        inputs, allowed = map(np.concatenate, zip(*parts, strict=True))
        logs = log_probabilities(network(torch.from_numpy(as_real(inputs)).transpose(1, 2)))
        right = logs.masked_fill(~torch.from_numpy(allowed), -torch.inf).logsumexp(dim=1)
        # The second term keeps the scores in a range that int8 resolves.
        return -(right.mean() + _SMOOTHING * logs.mean())

    def check(self, network: nn.Module) -> None:
        return None


@dataclass(frozen=True)
class EventWeights:
    """Their classes are the simulated feeder's, and any column that a monitor lacks was zero in training."""

    network: nn.Sequential
    inputs: list[str]
    provenance: list[dict[str, Any]]

    @classmethod
    def new(cls, inputs: list[str], filters: int) -> "EventWeights":
        return cls(event_network(len(inputs), len(feeder.CLASSES), filters), inputs, [])

    @classmethod
    def load(cls, path: Path) -> "EventWeights":
        with weights.reading(path) as (index, state):
            network = cls.new(index["columns"], index["filters"]).network
            network.load_state_dict(state)
            return cls(network.eval(), index["columns"], index["provenance"])

    def save(self, path: Path) -> None:
        shape = {"filters": self.network[0].out_channels, "columns": self.inputs}
        weights.write(path, self.network, shape | {"provenance": self.provenance})

    def suited_to(self, front_end: EventFrontEnd, mixing: NDArray[np.floating]) -> nn.Sequential:
        """A copy for those columns. `mixing` makes each new class's score from those of the feeder's."""
        layers: list[Any] = folded_layers(copy.deepcopy(self.network).eval())
        first, last, mix = layers[0], layers[-1], torch.tensor(mixing, dtype=torch.float32)
        taps = weights.by_name(first.weight.detach().transpose(1, 2), self.inputs, input_names(front_end))
        first.weight, first.in_channels = nn.Parameter(taps.transpose(1, 2).contiguous()), taps.shape[2]
        last.weight, last.bias = (
            nn.Parameter(mix @ last.weight.detach()),
            nn.Parameter(mix @ last.bias.detach()),
        )
        last.out_features = len(mix)
        return nn.Sequential(*layers)
