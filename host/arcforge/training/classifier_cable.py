"""The two networks for feeder events, the paper's and ours, and how they are fitted."""

import copy
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional

from arcforge.progress import track

BATCH = 60

_CHECKS = 30
_PATIENCE = 10
_SCORED_AT_ONCE = 256
_ADAM_RATE = 1e-2

Network = Callable[[int, int, int], nn.Sequential]
"""Builds a network from its input's length and channels, and the count of classes."""


def published_network(length: int, channels: int, classes: int) -> nn.Sequential:
    """The paper's Table 1, less the softmax, which changes no verdict."""
    return nn.Sequential(
        nn.Conv1d(channels, 18, 3),
        nn.Sigmoid(),
        nn.AvgPool1d(2),
        nn.Conv1d(18, 14, 6),
        nn.Sigmoid(),
        nn.AvgPool1d(5),
        nn.Flatten(),
        nn.Linear(14 * (((length - 2) // 2 - 5) // 5), classes),
    )


def tuned_network(length: int, channels: int, classes: int) -> nn.Sequential:
    """Strided convolutions, until a position sees over two cycles, and then a dense layer."""
    layers: list[nn.Module] = []
    for filters, kernel in ((16, 7), (24, 5), (32, 5), (32, 7)):
        layers += [nn.Conv1d(channels, filters, kernel, 2, bias=False), nn.BatchNorm1d(filters), nn.ReLU()]
        length, channels = (length - kernel) // 2 + 1, filters
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(length * channels, classes))


@dataclass(frozen=True)
class Examples:
    inputs: NDArray[np.float32]
    """(examples, length, channels)"""
    labels: NDArray[np.int64]

    def __getitem__(self, chosen: Any) -> "Examples":
        return Examples(self.inputs[chosen], self.labels[chosen])


@dataclass(frozen=True)
class Fit:
    network: nn.Sequential
    curve: list[tuple[int, float]]
    """Steps, and the accuracy on the validation examples after them."""
    seconds: float
    """CPU time of the steps alone."""


def predict(network: nn.Sequential, inputs: NDArray[np.float32]) -> NDArray[np.int64]:
    with torch.no_grad():
        parts = torch.from_numpy(inputs).transpose(1, 2).split(_SCORED_AT_ONCE)
        return torch.cat([network.eval()(part).argmax(dim=1) for part in parts]).numpy()


def fit(
    build: Network, train: Examples, validation: Examples, steps: int, seed: int, *, plain_sgd: bool = False
) -> Fit:
    """The weights that did best on `validation`, within `steps` batches.

    `plain_sgd` is the paper's learning rate of 1, and stops once a third of `steps` has brought no gain.
    Otherwise it is AdamW over one whole cycle of its rate.
    """
    # One thread gives the same bytes on any number of cores.
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    _, length, channels = train.inputs.shape
    network = build(length, channels, int(train.labels.max()) + 1)
    if plain_sgd:
        optimiser: torch.optim.Optimizer = torch.optim.SGD(network.parameters(), lr=1, fused=True)
        schedule = None
    else:
        optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _ADAM_RATE, total_steps=steps)
    inputs, labels = torch.from_numpy(train.inputs).transpose(1, 2), torch.from_numpy(train.labels)
    stretches = np.array_split(np.arange(1, steps + 1), min(_CHECKS, steps))
    curve: list[tuple[int, float]] = []
    best, best_check, seconds = network, 0, 0.0
    for check, stretch in enumerate(track(stretches, "Training", len(stretches))):
        started = time.thread_time()
        network.train()
        for batch in torch.randint(len(labels), (len(stretch), BATCH)):
            optimiser.zero_grad()
            functional.cross_entropy(network(inputs[batch]), labels[batch]).backward()
            optimiser.step()
            if schedule:
                schedule.step()
        seconds += time.thread_time() - started
        accuracy = float(np.mean(predict(network, validation.inputs) == validation.labels))
        curve.append((int(stretch[-1]), accuracy))
        if accuracy >= curve[best_check][1]:
            best, best_check = copy.deepcopy(network), check
        elif plain_sgd and check - best_check >= _PATIENCE:
            break
    return Fit(best, curve, seconds)
