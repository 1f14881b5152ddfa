"""The torch networks that the tests and the benchmark share, with seeded random weights."""

from functools import cache

import numpy as np
import torch
from torch import nn

from arcforge.export import export_tflite

INPUT_SCALE = 1 / 32


def _cable():
    """The incipient-cable-fault paper's classifier."""
    first = [nn.Conv1d(1, 18, 3), nn.Sigmoid(), nn.AvgPool1d(2)]
    second = [nn.Conv1d(18, 14, 6), nn.Sigmoid(), nn.AvgPool1d(5)]
    return (42, 1), [*first, *second, nn.Flatten(), nn.Linear(42, 6), nn.Softmax(1)]


def _long():
    """The CEEMDAN paper's shape: eight modes of a mains cycle, end to end."""
    layers = []
    for channels, filters in ((1, 4), (4, 8), (8, 16)):
        layers += [nn.Conv1d(channels, filters, 5), nn.ReLU(), nn.MaxPool1d(5)]
    return (8000, 1), [*layers, nn.Flatten(), nn.Linear(63 * 16, 2), nn.Softmax(1)]


def _detector():
    """An arc detector on twelve half-cycles of features."""
    layers = [nn.Conv1d(96, 32, 1), nn.ReLU(), nn.Conv1d(32, 32, 3), nn.ReLU()]
    return (12, 96), [*layers, nn.Conv1d(32, 24, 4, stride=2), nn.ReLU(), nn.Flatten(), nn.Linear(96, 2)]


def _separable():
    """Depthwise convolutions, padding and global pooling."""
    layers = [nn.Conv1d(2, 16, 7, stride=2, padding=3), nn.BatchNorm1d(16), nn.ReLU()]
    for channels in (16, 32):
        layers += [nn.Conv1d(channels, channels, 5, stride=2, padding=2, groups=channels), nn.ReLU()]
        layers += [nn.Conv1d(channels, 32, 1), nn.ReLU()]
    return (256, 2), [*layers, nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(32, 4)]


def _dense():
    layers = [nn.Linear(84, 64), nn.ReLU(), nn.Dropout(), nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 6)]
    return (2, 42), [nn.Flatten(), *layers]


NAMED = {"cable": _cable, "long": _long, "detector": _detector, "separable": _separable, "dense": _dense}


def windows(shape: tuple[int, int], count: int = 64, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).normal(size=(count, *shape)).clip(-3.9, 3.9).astype(np.float32)


def named_model(name: str) -> tuple[tuple[int, int], nn.Sequential]:
    """The input's (length, channels) and the model, with weights large enough to keep a signal alive."""
    torch.manual_seed(0)
    shape, layers = NAMED[name]()
    for layer in layers:
        if isinstance(layer, nn.Conv1d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight)
    return shape, nn.Sequential(*layers).eval()


@cache
def named_tflite(name: str) -> bytes:
    shape, model = named_model(name)
    return export_tflite(model, windows(shape), INPUT_SCALE)
