"""Random Keras networks through TensorFlow's own converter."""

import numpy as np
import pytest

from arcforge import pipeline
from arcforge.errors import CheckFailed, InputError
from arcforge.export import keras_to_tflite
from arcforge.project import Project
from arcforge_codegen.errors import CodegenError
from arcforge_codegen.network import read_network
from network.helpers import SEEDS, assert_bit_exact, relative_error
from network.keras_models import INPUT_SCALE, build, convert, spectrogram_model

tf = pytest.importorskip("tensorflow", reason="needs the tensorflow extra")
layers = tf.keras.layers
WINDOWS = np.random.default_rng(0).normal(size=(32, 12, 3)).astype(np.float32)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_networks(seed, tmp_path):
    model, windows = build(seed)
    tflite = convert(model, windows)
    assert_bit_exact(tflite, tmp_path, count=200)
    assert relative_error(tflite, windows, model(windows).numpy()) < 0.1


@pytest.mark.parametrize("scale", [1 / 32, 0.0123, 7.0])
def test_the_input_is_quantised_as_asked(scale, tmp_path):
    tf.keras.Sequential([layers.Input((None, 3)), layers.Conv1D(2, 3)]).save(tmp_path / "model.keras")
    network = read_network(keras_to_tflite(tmp_path / "model.keras", 32 * scale * WINDOWS, scale))
    assert (network.input_scale, network.input_zero_point) == (pytest.approx(scale, rel=1e-6), 0)


def test_an_input_channel_that_rounds_to_zero_is_named(tmp_path):
    model, factors = (
        tf.keras.Sequential([layers.Input((12, 3)), layers.Conv1D(2, 3)]),
        np.float32([1, 1e-4, 1]),
    )
    kernel, bias = model.get_weights()
    model.set_weights([kernel / factors[:, None], bias])
    model.save(tmp_path / "model.keras")
    with pytest.raises(CheckFailed, match=r"model\.keras: .* input channel 1 rounds to zero"):
        keras_to_tflite(tmp_path / "model.keras", WINDOWS * factors, INPUT_SCALE)


def test_conversion_repeats():
    assert convert(*build(0)) == convert(*build(0))


def test_a_two_dimensional_layer_with_one_column(tmp_path):
    stack = [layers.Conv2D(4, (3, 1), strides=(2, 1)), layers.MaxPooling2D((2, 1)), layers.Flatten()]
    model = tf.keras.Sequential([layers.Input((12, 1, 3)), *stack, layers.Dense(2)])
    assert_bit_exact(convert(model, WINDOWS), tmp_path)


def test_a_model_converted_with_an_open_batch(tmp_path):
    model, windows = build("pools")
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([window[None]] for window in windows)
    with pytest.raises(CodegenError, match="FLOAT32"):
        read_network(converter.convert())
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    assert_bit_exact(converter.convert(), tmp_path)


def test_models_that_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"takes \(3, 12\)"):
        convert(tf.keras.Sequential([layers.Input((3, 12)), layers.Dense(2)]), WINDOWS)
    with pytest.raises(CodegenError, match="unsupported operator TANH"):
        read_network(convert(tf.keras.Sequential([layers.Input((36,)), layers.Dense(2, "tanh")]), WINDOWS))
    (tmp_path / "model.keras").write_text("not a zip")
    with pytest.raises(InputError, match="cannot load"):
        keras_to_tflite(tmp_path / "model.keras", WINDOWS, INPUT_SCALE)


def test_a_keras_model_alone_says_what_it_was_quantised_on(tmp_path):
    file, root = tmp_path / "model.keras", tmp_path / "project"
    tf.keras.Sequential([layers.Input((12, 3)), layers.Conv1D(2, 3)]).save(file)
    assert "noise" in str(pipeline.use_model(root, file))

    np.save(tmp_path / "inputs.npy", 100 * WINDOWS)
    own = pipeline.use_model(root, file, calibration=tmp_path / "inputs.npy")
    content = (own.folder(Project.open(root)) / "model.tflite").read_bytes()
    expected = tf.keras.models.load_model(file)(100 * WINDOWS).numpy()
    assert "noise" not in str(own) and relative_error(content, 100 * WINDOWS, expected) < 0.02


@pytest.mark.parametrize("channels", [1, 2])
def test_an_image_with_its_calibration(channels, tmp_path):
    model, images = spectrogram_model()
    if channels > 1:
        model = tf.keras.Sequential(
            [layers.Input((16, 20, channels)), layers.Conv2D(1, (1, 3), padding="same"), model]
        )
        images = np.concatenate([images, images[::-1]], axis=3)
    model.save(tmp_path / "model.keras")
    np.save(tmp_path / "inputs.npy", images)
    own = pipeline.use_model(tmp_path, tmp_path / "model.keras", calibration=tmp_path / "inputs.npy")
    content = (own.folder(Project.open(tmp_path)) / "model.tflite").read_bytes()
    assert_bit_exact(content, tmp_path)
    assert relative_error(content, images, model(images).numpy()) < 0.1
