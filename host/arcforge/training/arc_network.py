"""The arc detector's CNN over the last ten half-cycles, and how it is fitted."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional

from arcforge.progress import track
from arcforge.training.scaling import STEPS_PER_DEVIATION

HISTORY = 10

_BATCH_CAPTURES = 64
_WELL_SHORT = 0.5


def new_network(features: int, filters: int, grades: int, seed: int) -> nn.Sequential:
    # One thread gives the same bytes on any number of cores, and layers this small gain little from more.
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    return nn.Sequential(
        *(nn.Conv1d(features, filters, 1), nn.ReLU()),
        *(nn.Conv1d(filters, filters, 3), nn.ReLU()),
        *(nn.Conv1d(filters, filters, 2, stride=2), nn.ReLU()),
        *(nn.Conv1d(filters, filters, 4), nn.ReLU()),
        nn.Conv1d(filters, 1 + grades, 1),
    )


def _arc_logits(network: nn.Sequential, inputs: torch.Tensor) -> torch.Tensor:
    """The network at every window of `(captures, windows, features)` in one pass.

    Neighbouring windows share most of their work, which turning each stride into a dilation exposes.
    """
    values = functional.pad(inputs.float() / STEPS_PER_DEVIATION, (0, 0, HISTORY - 1, 0))
    spacing = 1
    for layer in network:
        if isinstance(layer, nn.Conv1d):
            taps = layer.kernel_size[0]
            length = values.shape[1] - spacing * (taps - 1)
            if taps > 1:
                values = torch.cat([values[:, tap * spacing :][:, :length] for tap in range(taps)], dim=2)
            values = functional.linear(values, layer.weight.transpose(1, 2).flatten(1), layer.bias)
            spacing *= layer.stride[0]
        else:
            values = layer(values)
    return values[..., 1:] - values[..., :1]


def arc_logits(network: nn.Sequential, inputs: NDArray[np.int8]) -> NDArray[np.float32]:
    with torch.no_grad():
        return torch.cat([_arc_logits(network, part) for part in torch.from_numpy(inputs).split(256)]).numpy()


def histories(inputs: NDArray[np.int8]) -> NDArray[np.int8]:
    """What the device hands the network at each window: `(captures, windows, HISTORY, features)`."""
    padded = np.pad(inputs, ((0, 0), (HISTORY - 1, 0), (0, 0)))
    return np.lib.stride_tricks.sliding_window_view(padded, HISTORY, axis=1).swapaxes(2, 3)


def grade_targets(arc_amps: NDArray[np.float16], least_amps: Sequence[float]) -> NDArray[np.int8]:
    """For each window and grade: 1 if its arc reaches the grade, -1 if it is well short of it, else 0."""
    amps, least = arc_amps.astype(np.float32)[..., None], np.array(least_amps)
    return ((amps >= least) & (amps > 0)).astype(np.int8) - (amps <= _WELL_SHORT * least)


def _loss(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    return (functional.softplus(-logits * targets) * (targets != 0)).mean()


def fit(
    network: nn.Sequential,
    inputs: NDArray[np.int8],
    targets: NDArray[np.int8],
    order: NDArray[np.int64],
    rate: float,
    description: str,
) -> None:
    """Train on the captures that `order` lists, in that order."""
    all_inputs, all_targets = torch.from_numpy(inputs), torch.from_numpy(targets)
    batches = torch.from_numpy(order).split(_BATCH_CAPTURES)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, rate, total_steps=len(batches) + 20, pct_start=0.1
    )
    for batch in track(batches, description, len(batches)):
        optimiser.zero_grad()
        _loss(_arc_logits(network, all_inputs[batch]), all_targets[batch]).backward()
        optimiser.step()
        schedule.step()
