"""The network as a full-int8 `.tflite`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from arcforge.export.checks import checked_scale, checked_windows

if TYPE_CHECKING:
    import torch


def export_tflite(model: torch.nn.Sequential, calibration: np.ndarray, input_scale: float) -> bytes:
    """The model with per-channel int8 weights and an int8 input of zero point 0 at `input_scale`.

    Each activation's range is the one that it takes on `calibration`.
    """
    import torch

    from arcforge.export.quantiser import quantise
    from arcforge.export.torch_layers import folded_layers, inference_copy

    windows = torch.tensor(checked_windows(calibration, "calibration windows"))
    with torch.no_grad():
        return quantise(folded_layers(inference_copy(model, windows)), windows, checked_scale(input_scale))
