"""The staged arc network: it learns along the phase, and remembers about a second in leaky sums."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional

from arcforge.export import export_tflite
from arcforge.training.networks.leaky_sums import with_leaky_sums
from arcforge_codegen.description import Stage
from arcforge_codegen.network import read_network

INPUT_SCALE = 1 / 32
MAINS_FLAGS = 2
"""Whether the mains is of the 120 V kind, and whether it is 60 Hz. A device has them built into a bias."""

_WRAPPED_POINTS = 8
# The stages along the phase run a third faster on what fits the processor's cache.
_CAPTURES_AT_ONCE = 4
# A channel that is nearly silent in calibration may not stay so: it gets this share of the largest range.
_LEAST_RANGE = 0.1


class _Convolution(nn.Linear):
    """Along the places of `(captures, windows, places, channels)`. One product of matrices is quickest."""

    def __init__(self, channels: int, filters: int, taps: int = 1, stride: int = 1) -> None:
        super().__init__(taps * channels, filters)
        self.taps, self.stride = taps, stride
        nn.init.kaiming_normal_(self.weight)
        nn.init.zeros_(self.bias)

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        weight, taps, (places, channels) = self.weight, self.taps, values.shape[2:]
        if values.dtype == torch.int8:
            rows = values.flatten(2).unfold(2, taps * channels, self.stride * channels)
            rows, weight = rows.to(torch.float32, memory_format=torch.contiguous_format), weight * INPUT_SCALE
        elif taps == self.stride:
            rows = values.reshape(*values.shape[:2], -1, taps * channels)
        else:
            rows = torch.cat([values[:, :, tap : places + 1 - taps + tap] for tap in range(taps)], 3)
        return functional.linear(rows, weight, self.bias)

    def plain(self) -> "_Layer":
        return _Layer(self.weight.unflatten(1, (self.taps, -1)).transpose(1, 2), self.bias, self.stride)


def _ring(traces: torch.Tensor) -> torch.Tensor:
    return torch.cat([traces, traces[:, :, :_WRAPPED_POINTS]], 2)


def _pooled(values: torch.Tensor) -> torch.Tensor:
    top = functional.max_pool2d(values.permute(0, 3, 1, 2), (1, values.shape[2])).permute(0, 2, 3, 1)
    return torch.cat([top, values.mean(2, keepdim=True)], 3)


class StagedNetwork(nn.Module):
    """Gives two logits at every window: this half-cycle arcs, and it is time to trip."""

    def __init__(self, values: int, features: int, filters: int = 32) -> None:
        super().__init__()
        self.filters, units, late = filters, 2 * filters, 2 * (3 * filters // 4)
        self.edges = _Convolution(values, filters, 8, 4)
        self.shapes = _Convolution(filters, filters, 2)
        self.places = _Convolution(2 * filters, filters, 2, 2)
        self.window = _Convolution(2 * filters + features + MAINS_FLAGS, units)
        self.memory = _Convolution(4 * units, late)
        self.head = _Convolution(3 * late, units // 2)
        self.logits = _Convolution(units // 2, 2)
        self.spans = {
            "shapes": (4,) * (filters // 2) + (16,) * (filters - filters // 2),
            "window": (2,) * units + (6,) * units + (24,) * units,
            "memory": (5,) * late + (24,) * late,
        }
        self.window.weight.data[:, 2 * filters :] *= 0.3
        self.logits.weight.data *= 0.1
        self.logits.bias.data[:] = torch.tensor([-1.0, -4.0])

    def _along_phase(self, traces: torch.Tensor) -> torch.Tensor:
        shapes = self.shapes(self.edges(_ring(traces)).relu_()).relu_()
        return _pooled(self.places(with_leaky_sums(shapes, self.spans["shapes"])).relu_())

    def forward(self, traces: torch.Tensor, features: torch.Tensor, mains: torch.Tensor) -> torch.Tensor:
        """From int8 `(captures, windows, places, values)` and `(captures, windows, features)`."""
        pooled = torch.cat([self._along_phase(part) for part in traces.split(_CAPTURES_AT_ONCE)])
        flags = mains[:, None].expand(-1, features.shape[1], -1)
        values = torch.cat([pooled, torch.cat([features * INPUT_SCALE, flags], 2)[:, :, None]], 3)
        values = with_leaky_sums(self.window(values).relu(), self.spans["window"])
        values = with_leaky_sums(self.memory(values).relu(), self.spans["memory"])
        return self.logits(self.head(values).relu())[:, :, 0]


class _Layer(NamedTuple):
    weight: torch.Tensor
    bias: torch.Tensor
    stride: int = 1

    def module(self) -> nn.Conv1d:
        filters, channels, taps = self.weight.shape
        module = nn.Conv1d(channels, filters, taps, self.stride, device="meta")
        module.weight, module.bias = nn.Parameter(self.weight.contiguous()), nn.Parameter(self.bias)
        return module


class Exported(NamedTuple):
    """One stage, with the float form and the inputs that it was calibrated on."""

    model: bytes
    network: nn.Sequential
    calibration: NDArray[np.float32]


@dataclass(frozen=True)
class _Tensor:
    """Calibration values, and how the device holds each channel: as the int8 `value / step + zero`."""

    values: torch.Tensor
    steps: torch.Tensor
    zeros: torch.Tensor

    @classmethod
    def of_input(cls, values: torch.Tensor) -> "_Tensor":
        channels = values.shape[3]
        return cls(values * INPUT_SCALE, torch.full((channels,), INPUT_SCALE), torch.zeros(channels))

    def with_sums(self, spans: tuple[int, ...]) -> "_Tensor":
        copies = 1 + len(spans) // len(self.steps)
        return _Tensor(
            with_leaky_sums(self.values, spans), self.steps.repeat(copies), self.zeros.repeat(copies)
        )

    def pooled_with(self, features: "_Tensor") -> "_Tensor":
        return _Tensor(
            torch.cat([_pooled(self.values), features.values], 3),
            torch.cat([self.steps, self.steps, features.steps]),
            torch.cat([self.zeros, self.zeros, features.zeros]),
        )


def _stage(layers: Sequence[_Layer], given: _Tensor, is_last: bool = False) -> tuple[Exported, _Tensor]:
    """A `.tflite` has one step for a whole tensor, so each channel's own goes into the weights around it."""
    calibration = ((given.values / given.steps + given.zeros) * INPUT_SCALE).flatten(0, 1)
    values, network = calibration.transpose(1, 2), nn.Sequential()
    gains, offsets = given.steps / INPUT_SCALE, -given.zeros * given.steps
    for number, (weight, bias, stride) in enumerate(layers, 1):
        weight, bias = weight * gains[:, None], bias + (weight * offsets[:, None]).sum((1, 2))
        values = functional.conv1d(values, weight, bias, stride)
        gains, offsets = torch.ones(len(bias)), torch.zeros(len(bias))
        if is_hidden := not is_last or number < len(layers):
            ranges = values.relu_().amax((0, 2))
            gains = ranges.clamp(min=_LEAST_RANGE * float(ranges.max()) + 1e-6)
        values /= gains[:, None]
        network.append(_Layer(weight / gains[:, None, None], bias / gains, stride).module())
        network.extend([nn.ReLU()] * is_hidden)
    model = export_tflite(network, calibration.numpy(), INPUT_SCALE)
    int8, values = read_network(model), (values.transpose(1, 2) * gains).unflatten(0, given.values.shape[:2])
    output = _Tensor(values, gains * int8.output_scale, offsets + int8.output_zero_point)
    return Exported(model, network, calibration.numpy()), output


@torch.no_grad()
def export_stages(
    network: StagedNetwork, traces: torch.Tensor, features: torch.Tensor, mains: torch.Tensor, logits: int = 2
) -> tuple[tuple[Stage, ...], Exported]:
    """The stages and the last network, calibrated on these captures, for the one `mains`.

    The last network's outputs are a 0 that stands for normal, and then the first `logits`.
    """
    weight, bias, _ = network.window.plain()
    window = _Layer(weight[:, :-MAINS_FLAGS], bias + weight[:, -MAINS_FLAGS:, 0] @ mains)
    weight, bias = (torch.cat([0 * part[:1], part[:logits]]) for part in network.logits.plain()[:2])
    stages, values = [], _Tensor.of_input(_ring(traces))
    for name, layers in {
        "shapes": [network.edges.plain(), network.shapes.plain()],
        "places": [network.places.plain()],
        "window": [window],
        "memory": [network.memory.plain()],
    }.items():
        exported, values = _stage(layers, values)
        stages.append(Stage(name, exported.model, network.spans.get(name, ())))
        spans, scaled = stages[-1].spans, _Tensor.of_input(features[:, :, None])
        values = values.with_sums(spans) if spans else values.pooled_with(scaled)
    return tuple(stages), _stage([network.head.plain(), _Layer(weight, bias)], values, is_last=True)[0]
