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

_TAPS_AND_STRIDES = ((1, 1), (3, 1), (2, 2), (4, 1), (1, 1))
_BATCH_CAPTURES = 64
_WELL_SHORT = 0.5
_HEAVY_GRADE_WEIGHT = 0.5
# A random offset on each capture's features keeps the network from learning circuits by heart.
_OFFSET_DEVIATIONS = 0.1


class ArcNetwork(nn.Module):
    """Gives each grade's logit at every window of `(captures, windows, features)` in one pass.

    Neighbouring windows share most of their work, which turning each stride into a dilation exposes.
    """

    def __init__(self, features: int, filters: int, grades: int, seed: int) -> None:
        super().__init__()
        # One thread gives the same bytes on any number of cores, and small layers gain little from more.
        torch.set_num_threads(1)
        torch.manual_seed(seed)
        widths = [features, *[filters] * (len(_TAPS_AND_STRIDES) - 1), 1 + grades]
        self.layers = nn.ModuleList(
            nn.Linear(taps * widths[n], widths[n + 1]) for n, (taps, _) in enumerate(_TAPS_AND_STRIDES)
        )

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        values = functional.pad(inputs / STEPS_PER_DEVIATION, (0, 0, HISTORY - 1, 0))
        spacing = 1
        for layer, (taps, stride) in zip(self.layers, _TAPS_AND_STRIDES, strict=True):
            length = values.shape[1] - spacing * (taps - 1)
            if taps > 1:
                values = torch.cat([values[:, tap * spacing :][:, :length] for tap in range(taps)], dim=2)
            values = layer(values) if layer is self.layers[-1] else layer(values).relu_()
            spacing *= stride
        return values[..., 1:] - values[..., :1]

    def logits(self, inputs: NDArray[np.int8]) -> NDArray[np.float32]:
        with torch.no_grad():
            return torch.cat([self(part) for part in torch.from_numpy(inputs).split(256)]).numpy()

    def for_one_window(self) -> nn.Sequential:
        """The same weights as plain convolutions over one history, as the device runs them."""
        modules: list[nn.Module] = []
        for layer, (taps, stride) in zip(self.layers, _TAPS_AND_STRIDES, strict=True):
            weight, bias = (parameter.detach() for parameter in layer.parameters())
            convolution = nn.Conv1d(weight.shape[1] // taps, len(weight), taps, stride)
            convolution.load_state_dict(
                {"weight": weight.unflatten(1, (taps, -1)).transpose(1, 2), "bias": bias}
            )
            modules += [convolution, nn.ReLU()]
        return nn.Sequential(*modules[:-1])


def histories(inputs: NDArray[np.int8]) -> NDArray[np.int8]:
    """What the device hands the network at each window: `(captures, windows, HISTORY, features)`."""
    padded = np.pad(inputs, ((0, 0), (HISTORY - 1, 0), (0, 0)))
    return np.lib.stride_tricks.sliding_window_view(padded, HISTORY, axis=1).swapaxes(2, 3)


def grade_targets(arc_amps: NDArray[np.float16], least_amps: Sequence[float]) -> NDArray[np.int8]:
    """For each window and grade: 1 if its arc reaches the grade, -1 if it is well short of it, else 0."""
    amps, least = arc_amps.astype(np.float32)[..., None], np.array(least_amps)
    return ((amps >= least) & (amps > 0)).astype(np.int8) - (amps <= _WELL_SHORT * least)


def fit(
    network: ArcNetwork,
    inputs: NDArray[np.int8],
    targets: NDArray[np.int8],
    order: NDArray[np.int64],
    pace: float,
    description: str,
) -> None:
    """Train on the captures that `order` lists, in that order. `pace` scales the learning rates."""
    all_inputs, all_targets = torch.from_numpy(inputs), torch.from_numpy(targets)
    batches = torch.from_numpy(order).split(_BATCH_CAPTURES)
    # At equal false alarms, Muon on the hidden layers finds more arcs in the same time than Adam.
    hidden = [parameter for parameter in network.layers[:-1].parameters() if parameter.ndim == 2]
    rest = [parameter for parameter in network.parameters() if not any(parameter is p for p in hidden)]
    optimisers = [
        torch.optim.Muon(hidden, lr=0.02 * pace, weight_decay=0.06),
        torch.optim.Adam(rest, lr=0.005 * pace, fused=True),
    ]

    def share_of_rate(step: int) -> float:
        done = step / len(batches)
        return min(0.01 + done / 0.03, 1.0, (1 - done) / 0.7)

    schedules = [torch.optim.lr_scheduler.LambdaLR(optimiser, share_of_rate) for optimiser in optimisers]
    weights = torch.tensor([1.0] + [_HEAVY_GRADE_WEIGHT] * (targets.shape[2] - 1))
    for batch in track(batches, description, len(batches)):
        offsets = _OFFSET_DEVIATIONS * STEPS_PER_DEVIATION * torch.randn(len(batch), 1, inputs.shape[2])
        wanted = all_targets[batch]
        losses = functional.softplus(-network(all_inputs[batch] + offsets) * wanted) * (wanted != 0)
        network.zero_grad()
        (losses * weights).mean().backward()
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            schedule.step()
