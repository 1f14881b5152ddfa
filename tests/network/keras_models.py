"""Seeded Keras networks. Run as a module, it rewrites the fixtures that tests without TensorFlow use:

cd tests && python -m network.keras_models
"""

import tempfile
from pathlib import Path

import numpy as np

from arcforge.export import keras_to_tflite

FIXTURES = Path(__file__).with_name("converted")
INPUT_SCALE = 1 / 32


def _named(layers):
    return {
        "pools": [
            layers.Conv1D(6, 3, activation="sigmoid"),
            layers.AveragePooling1D(2),
            layers.Conv1D(5, 4, padding="same", activation="relu"),
            layers.MaxPooling1D(3, 2, padding="same"),
            layers.Flatten(),
            layers.Dense(6, activation="softmax"),
        ],
        "separable": [
            layers.ZeroPadding1D((2, 1)),
            layers.Conv1D(8, 5, strides=2),
            layers.BatchNormalization(),
            layers.ReLU(6),
            layers.DepthwiseConv1D(3, padding="same", depth_multiplier=2, activation="relu"),
            layers.SeparableConv1D(6, 3, strides=2),
            layers.GlobalAveragePooling1D(),
            layers.Dense(4),
        ],
        "causal": [
            layers.Conv1D(6, 3, padding="causal", activation="relu"),
            layers.BatchNormalization(),
            layers.Conv1D(5, 3, dilation_rate=2),
            layers.AveragePooling1D(3, 2, padding="same"),
            layers.Dense(7, activation="relu"),
            layers.GlobalMaxPooling1D(),
            layers.Dense(3, activation="sigmoid"),
        ],
    }


def _random_layers(layers, rng, length):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    chosen = []
    for _ in range(rng.integers(1, 4)):
        size, stride = int(rng.integers(1, min(length, 6) + 1)), pick(1, 1, 2, 3)
        filters, activation = int(rng.integers(1, 12)), pick(None, "relu", "relu6", "sigmoid")
        window = {"strides": stride, "padding": pick("same", "valid"), "activation": activation}
        chosen.append(
            pick(
                layers.Conv1D(filters, size, **window),
                layers.Conv1D(filters, size, use_bias=False, **window),
                layers.DepthwiseConv1D(size, depth_multiplier=pick(1, 2), **window),
                layers.SeparableConv1D(filters, size, **window),
            )
        )
        pool = pick(layers.MaxPooling1D, layers.AveragePooling1D)(pick(2, 3), pick(None, 1, 2), "same")
        chosen += pick(
            [], [pool], [pool, layers.ReLU()], [layers.BatchNormalization()], [layers.Dropout(0.5)]
        )
        length = max((length - size) // stride // 3, 1)
    chosen.append(pick(layers.Flatten, layers.GlobalAveragePooling1D, layers.GlobalMaxPooling1D)())
    return [*chosen, layers.Dense(int(rng.integers(2, 7)), activation=pick(None, "softmax", "sigmoid"))]


def build(name_or_seed: str | int):
    """The model and calibration windows for it."""
    import keras

    rng = np.random.default_rng(0 if isinstance(name_or_seed, str) else name_or_seed)
    shape = (int(rng.integers(24, 48)), int(rng.integers(1, 6)))
    keras.backend.clear_session()
    if isinstance(name_or_seed, str):
        layers = _named(keras.layers)[name_or_seed]
    else:
        layers = _random_layers(keras.layers, rng, shape[0])
    model = keras.Sequential([keras.Input(shape), *layers])
    for weight in model.weights:
        values = rng.normal(size=weight.shape) / np.sqrt(np.prod(weight.shape[:-1]) / 2)
        weight.assign(1 + values**2 if "variance" in weight.name else values)
    return model, rng.normal(size=(64, *shape)).astype(np.float32)


def spectrogram_model():
    """A small residual network on 16 x 20 bins, and typical inputs."""
    import keras
    from keras import layers

    keras.utils.set_random_seed(0)
    bins = keras.Input((16, 20, 1))
    start = layers.MaxPooling2D()(
        layers.BatchNormalization()(layers.Conv2D(6, 3, padding="same", activation="relu")(bins))
    )
    start = layers.Add()([start, layers.SeparableConv2D(6, 3, padding="same")(start)])
    deep = layers.Conv2D(8, 3, 2, activation="relu")(layers.ZeroPadding2D(1)(start))
    joined = layers.ReLU()(layers.Add()([layers.Conv2D(8, 1, 2)(start), deep]))
    pooled = layers.GlobalAveragePooling2D()(layers.AveragePooling2D(3, 1, "same")(joined))
    model = keras.Model(bins, layers.Dense(3)(pooled))
    rng = np.random.default_rng(0)
    return model, (rng.normal(size=(64, 16, 20, 1)) * rng.uniform(size=(64, 1, 1, 1))).astype(np.float32)


def rows_model():
    """Dense layers on each row of an image, which with an open batch size leave shapes unknown."""
    import keras
    from keras import layers

    keras.utils.set_random_seed(0)
    stack = [
        layers.Conv2D(2, (1, 4), padding="same"),
        layers.Reshape((3, -1)),
        layers.Dense(5),
        layers.Dense(2),
    ]
    inputs = np.random.default_rng(0).normal(size=(64, 3, 8, 1)).astype(np.float32)
    return keras.Sequential([keras.Input((3, 8, 1)), *stack]), inputs


def convert_with_float_ends(model, inputs: np.ndarray) -> bytes:
    """As TensorFlow's converter does unless it is told otherwise."""
    import tensorflow as tf

    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([each[None]] for each in inputs)
    return converter.convert()


def convert(model, windows: np.ndarray) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model.keras"))
        return keras_to_tflite(Path(folder, "model.keras"), windows, INPUT_SCALE)


if __name__ == "__main__":
    FIXTURES.mkdir(exist_ok=True)
    for name in ("pools", "separable", "causal"):
        (FIXTURES / f"{name}.tflite").write_bytes(convert(*build(name)))
    for name, model in {"spectrogram": spectrogram_model, "rows": rows_model}.items():
        (FIXTURES / f"{name}.tflite").write_bytes(convert_with_float_ends(*model()))
