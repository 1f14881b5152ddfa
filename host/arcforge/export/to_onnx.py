"""The float network as ONNX, checked in onnxruntime."""

from __future__ import annotations

import io
import warnings
from typing import TYPE_CHECKING

import numpy as np

from arcforge.errors import CheckFailed
from arcforge.export.checks import checked_windows

if TYPE_CHECKING:
    import torch

# Relative to the largest output: float32 sums in another order differ by far less.
TOLERANCE = 1e-4


def export_onnx(model: torch.nn.Sequential, examples: np.ndarray) -> bytes:
    """The model with input `features`, `(batch, length, channels)`, and output `scores`.

    Raises CheckFailed if onnxruntime and torch disagree on `examples`.
    """
    import torch

    from arcforge.export.torch_layers import ChannelsFirst, inference_copy

    inputs = torch.tensor(checked_windows(examples, "examples"))
    network = torch.nn.Sequential(ChannelsFirst(), inference_copy(model, inputs)).eval()
    file = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but its successor takes seconds and writes source paths.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            (inputs[:1],),
            file,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=17,
            input_names=["features"],
            output_names=["scores"],
            dynamic_axes={"features": {0: "batch"}, "scores": {0: "batch"}},
        )
    with torch.no_grad():
        _check(file.getvalue(), inputs.numpy(), network(inputs).numpy())
    return file.getvalue()


def _check(model: bytes, inputs: np.ndarray, expected: np.ndarray) -> None:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    error = np.abs(session.run(None, {"features": inputs})[0] - expected).max()
    limit = TOLERANCE * max(1.0, np.abs(expected).max())
    if not error <= limit:
        raise CheckFailed(f"the ONNX model differs from torch by {error:.3g}; the limit is {limit:.3g}")
