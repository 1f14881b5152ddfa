"""A user's Keras model as a full-int8 `.tflite`, by TensorFlow's own converter."""

import contextlib
import io
import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from arcforge.errors import CheckFailed, InputError
from arcforge.export.checks import checked_scale, checked_windows
from arcforge.export.fidelity import Fidelity

_NOISE_WINDOWS = 64
_INNER_CAUSE = "a layer's channels differ too much in range. Standardise the inputs, or add batch norm"


def keras_to_tflite(path: str | Path, calibration: np.ndarray | None, input_scale: float) -> bytes:
    """The `.keras` file at `path`, with an int8 input of zero point 0 at `input_scale`.

    The model takes `(length, channels)`, or the same values in that order with more axes, or flattened.
    Without `calibration` it is quantised on noise, which leaves its costs true but not its accuracy.
    """
    windows = None if calibration is None else checked_windows(calibration, "calibration windows")
    scale = checked_scale(input_scale)
    # Keras would fetch a name that looks like an address, and an .h5 file can run code as it loads.
    if Path(path).suffix != ".keras" or not Path(path).is_file():
        raise InputError(f"{path}: not a .keras file; write one with model.save('model.keras')")
    try:
        import tensorflow as tf
    except ImportError as error:
        raise InputError(f"{path}: a Keras model needs `pip install 'arcforge[tensorflow]'`") from error
    try:
        model = tf.keras.models.load_model(Path(path).resolve(), compile=False, safe_mode=True)
    except Exception as error:  # Keras passes on whatever its zip, JSON and HDF5 readers raise.
        raise InputError(f"{path}: Keras cannot load it: {error}") from error

    if (len(model.inputs), len(model.outputs)) != (1, 1):
        raise InputError(f"{path}: the model must have one input and one output")
    if windows is None:
        windows = _noise(path, tuple(model.inputs[0].shape[1:]), scale)
    shape = _input_shape(path, model, windows.shape[1:])
    # A fixed batch of one keeps shape arithmetic out of the graph.
    features = tf.keras.Input(shape, batch_size=1, name="features")
    converter = tf.lite.TFLiteConverter.from_keras_model(tf.keras.Model(features, model(features)))
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    samples = _spanning_int8(windows, scale).reshape(-1, 1, *shape)
    converter.representative_dataset = lambda: ([sample] for sample in samples)
    try:
        with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            tflite = converter.convert()
    except Exception as error:  # The converter's own error class is private.
        raise InputError(f"{path}: TensorFlow cannot convert it to int8: {error}") from error

    def predict(inputs: np.ndarray) -> np.ndarray:
        return np.asarray(model(inputs.reshape(-1, *shape))).reshape(len(inputs), -1)

    if calibration is not None:
        try:
            Fidelity(predict, windows, scale).check(tflite, lambda: _INNER_CAUSE)
        except CheckFailed as error:
            raise CheckFailed(f"{path}: {error}") from None
    return tflite


def _noise(path: str | Path, shape: tuple[Any, ...], scale: float) -> np.ndarray:
    if None in shape:
        raise InputError(f"{path}: its input has the open shape {shape}, so it needs calibration data")
    noise = np.random.default_rng(0).normal(0, 32 * scale, (_NOISE_WINDOWS, *shape)).astype(np.float32)
    return noise.reshape(_NOISE_WINDOWS, -1, shape[-1])


def _input_shape(path: str | Path, model: Any, window: tuple[int, ...]) -> tuple[int, ...]:
    shape = tuple(model.inputs[0].shape[1:])
    if shape == (None, window[1]):
        return window
    sizes = [n for n in shape if n != 1]
    splits = [
        (math.prod(sizes[:k]), math.prod(sizes[k:])) for k in range(len(sizes) + 1) if None not in sizes
    ]
    if window not in splits and sizes != [window[0] * window[1]]:
        raise InputError(f"{path}: the model takes {shape}, but (length, channels) is {window}")
    return shape


def _spanning_int8(windows: np.ndarray, scale: float) -> np.ndarray:
    """The converter takes the input's quantisation from the data's range, so make that range exact."""
    low, high = np.float32(-128 * scale), np.float32(127 * scale)
    samples = windows.clip(low, high)
    # Moving the two most extreme values disturbs the other tensors' ranges least.
    ends = np.stack([samples[0], samples[0]])
    for copy, find, end in zip(ends, (np.argmin, np.argmax), (low, high), strict=True):
        window, *place = np.unravel_index(find(samples), samples.shape)
        copy[:] = samples[window]
        copy[tuple(place)] = end
    return np.concatenate([samples, ends])
