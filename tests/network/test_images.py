"""Layers in two dimensions and residual connections, against the TFLite-Micro interpreter."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from arcforge import pipeline
from arcforge.export.int8_edges import with_int8_edges
from arcforge.project import Project
from arcforge_codegen.errors import CodegenError
from arcforge_codegen.host import HostNetwork
from arcforge_codegen.network import read_network
from network.helpers import SEEDS, assert_bit_exact, interpret, random_inputs
from network.keras_models import FIXTURES
from network.random_images import LAYERS, SLIDING, RandomImage, image_graph

layers = st.lists(st.sampled_from(SLIDING) | st.sampled_from(LAYERS), min_size=1, max_size=5)
# The larger ones run in tiles, and a height of 1 gives residual blocks in one dimension.
shapes = st.tuples(st.sampled_from([9, 33, 2, 1]), st.sampled_from([7, 40, 3, 1]), st.integers(1, 4))
seeds = st.integers(0, 2**16)


@settings(max_examples=SEEDS // 2)
@given(layers, seeds, shapes)
@example([*SLIDING[::-1], "add", "multiply", "mean"], 0, (61, 50, 3))
@example(["conv", "sigmoid", "residual", "residual", "average_pool", "maximum"], 1, (33, 40, 2))
@example(["residual", "projection"], 2, (1, 700, 3))
@example(["dense", "max_pool"], 28, (2, 1, 5))
def test_any_graph(layers, seed, shape):
    with tempfile.TemporaryDirectory() as folder:
        assert_bit_exact(image_graph(layers, seed, shape), Path(folder), count=6)


@given(layers, seeds, shapes)
def test_the_arena_holds_every_branch(layers, seed, shape):
    network = read_network(image_graph(layers, seed, shape))
    assert interpret(network.model, random_inputs(network, 1), network.arena_bytes).size == network.outputs


def test_an_image_passes_in_tiles_and_blocks_share_their_memory():
    builder = RandomImage(0, 64, 64, 1)
    for _ in range(3):
        builder.conv(8, (3, 3), (1, 1), same=True)
    builder.conv(2, (3, 3), (2, 2), same=True)
    network = read_network(builder.writer.finish())
    assert network.scratch_bytes < 64 * 64 * 8  # half of what one layer gives

    few, many = (read_network(image_graph(["residual"] * count, 0, (32, 32, 8))) for count in (4, 12))
    assert many.scratch_bytes < 2 * few.scratch_bytes


def test_a_vendors_file_with_float_ends_becomes_a_library(tmp_path):
    file = FIXTURES / "spectrogram.tflite"
    with pytest.raises(CodegenError, match="FLOAT32"):
        read_network(file.read_bytes())
    own = pipeline.use_model(tmp_path / "project", file)
    model = (own.folder(Project.open(tmp_path / "project")) / "model.tflite").read_bytes()
    network, outputs = read_network(model), assert_bit_exact(model, tmp_path, count=100)
    assert {"ADD", "DEPTHWISE_CONV_2D", "MAX_POOL_2D"} < set(network.operators) and len(
        np.unique(outputs)
    ) > 20

    real = (random_inputs(network, 100).astype(np.float32) - network.input_zero_point) * network.input_scale
    expected = (outputs.astype(np.float32) - network.output_zero_point) * network.output_scale
    np.testing.assert_allclose(interpret(file.read_bytes(), real), expected, atol=network.output_scale / 100)


def test_dense_layers_on_rows_with_an_open_batch_size():
    """TFLite-Micro lacks the operators that work out these shapes, and LiteRT may round a step away."""
    from ai_edge_litert.interpreter import Interpreter

    content = (FIXTURES / "rows.tflite").read_bytes()
    network, interpreter = read_network(with_int8_edges(content)), Interpreter(model_content=content)
    run, inputs = interpreter.get_signature_runner(), random_inputs(network, 20)
    real = (inputs.astype(np.float32) - network.input_zero_point) * network.input_scale
    (expected,) = run(**dict.fromkeys(run.get_input_details(), real.reshape(-1, 3, 8, 1))).values()
    steps = expected.reshape(20, 6) / network.output_scale + network.output_zero_point
    outputs = HostNetwork(network, network.sources()).score(inputs)
    assert np.ptp(steps) > 100 and np.abs(outputs - steps).max() < 2.1


def test_what_is_refused():
    def refused(message, operator, shape=(1, 6, 5, 4), operand=None, branch=None):
        builder = RandomImage(0, 6, 5, 4)
        start = builder.writer.tip
        if branch:
            branch(builder)
        other, builder.writer.tip = builder.writer.tip[0], start
        constant = other if operand is None else builder.writer.constant(np.int32(operand))
        builder.writer.append(operator, shape, constants=[constant])
        with pytest.raises(CodegenError, match=message):
            read_network(builder.writer.finish())

    refused("must have one shape", "ADD", branch=RandomImage.mean)
    refused("product of two tensors", "MUL")
    refused("unsupported operator CONCATENATION", "CONCATENATION")
    refused("only the positions", "PAD", (1, 6, 5, 6), [[0, 0], [0, 0], [0, 0], [1, 1]])
    refused("channels last", "TRANSPOSE", (1, 5, 4, 6), [0, 2, 3, 1])


def test_a_transpose_that_moves_nothing(tmp_path):
    builder = RandomImage(0, 1, 6, 5)
    builder.writer.append(
        "TRANSPOSE", (1, 6, 5, 1), constants=[builder.writer.constant(np.int32([0, 2, 3, 1]))]
    )
    builder.conv(3, (3, 3))
    assert_bit_exact(builder.writer.finish(), tmp_path, cores=())
