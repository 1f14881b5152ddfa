"""The generated C against the TFLite-Micro interpreter, which is given the compiled C array."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from arcforge.export.flatbuffer import ChainWriter, Quantisation
from arcforge_codegen.host import host_flags
from arcforge_codegen.network import read_network
from network import helpers
from network.helpers import SEEDS, assert_bit_exact
from network.keras_models import FIXTURES
from network.models import NAMED, named_tflite
from network.random_tflite import OPERATORS, PROBABILITY, chain, random_chain


@pytest.mark.parametrize("name", ["detector", "cable"])
def test_ten_thousand_inputs(name, tmp_path):
    network = read_network(named_tflite(name))
    host = helpers.HostBuild(network, tmp_path, host_flags())
    inputs = helpers.random_inputs(network, 10_000)
    assert host.model() == named_tflite(name)
    expected = helpers.interpret(host.model(), inputs, network.arena_bytes)
    assert len(np.unique(expected, axis=0)) > 500
    np.testing.assert_array_equal(host.run(inputs), expected)


@pytest.mark.parametrize("name", NAMED)
def test_named_networks(name, tmp_path):
    assert_bit_exact(named_tflite(name), tmp_path)


@pytest.mark.parametrize("operator", OPERATORS)
def test_each_operator_alone(operator, tmp_path):
    outputs = assert_bit_exact(chain([operator], seed=0, length=37, channels=5), tmp_path)
    assert len(np.unique(outputs)) > 3


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_chains(seed, tmp_path):
    assert_bit_exact(random_chain(seed), tmp_path, count=20)


@pytest.mark.parametrize("name", ["pools", "separable", "causal"])
def test_models_from_tensorflows_converter(name, tmp_path):
    outputs = assert_bit_exact((FIXTURES / f"{name}.tflite").read_bytes(), tmp_path, count=500)
    assert len(np.unique(outputs)) > 20


@pytest.mark.parametrize(
    "flags",
    [
        "-mcpu=cortex-m4 -O0",
        "-mcpu=cortex-m4 -Os -mfloat-abi=hard -mfpu=fpv4-sp-d16 -mno-unaligned-access",
        "-mcpu=cortex-m7 -O3 -flto",
        "-mcpu=cortex-m4 -O2 -DARCFORGE_PORTABLE",
        "-mcpu=cortex-m3 -O2",
        "-mcpu=cortex-m0plus -O0",
        "-mcpu=cortex-m0plus -Os -fno-omit-frame-pointer",
        "-mcpu=cortex-m0plus -O3 -flto",
        "-mcpu=cortex-m0plus -O2 -DARCFORGE_PORTABLE",
    ],
)
def test_other_cores_and_options(flags, tmp_path):
    network = read_network(named_tflite("cable"))
    build, inputs = (
        helpers.CortexBuild(network, tmp_path, ["-mthumb", *flags.split()]),
        helpers.random_inputs(network, 12),
    )
    np.testing.assert_array_equal(build.run(inputs), helpers.interpret(network.model, inputs))


@pytest.mark.parametrize(("taps", "lowest"), [(8, -127), (8, -128), (9, -127), (258, -127), (260, -127)])
def test_the_largest_products_and_sums(taps, lowest, tmp_path):
    """Kernels share registers between products and between filters, within bounds that these sit at."""
    writer = ChainWriter((4, taps), Quantisation(1.0, 0))
    signs = np.array([[0, 0], [0, 0], [1, 1], [1, 1], [0, 1], [1, 0], [1, 1], [0, 0]])
    weights = np.where(signs[:, np.arange(taps) % 2], 127, lowest)
    # The flat extremes land among the outputs, at one step to each unit of the sum.
    biases = -weights.sum(axis=1) * np.tile([127, -128], 4)
    constants = [
        writer.constant(weights.astype(np.int8), np.ones(1)),
        writer.constant(biases.astype(np.int32), np.ones(1)),
    ]
    writer.append("FULLY_CONNECTED", (4, 8), Quantisation(1.0, 5), constants, schema.FullyConnectedOptionsT())
    assert (assert_bit_exact(writer.finish(), tmp_path)[:2] == 5).any(axis=0).all()


def dense_model(weights, biases, scales, output, activation=0, input_scale=1.0) -> bytes:
    """One input, 256 times over, so that one inference can try every value."""
    writer = ChainWriter((256, 1), Quantisation(input_scale, 0))
    scales = np.array(scales, np.float32)
    constants = [
        writer.constant(np.array(weights, np.int8)[:, None], scales),
        writer.constant(np.array(biases, np.int32), scales * input_scale),
    ]
    options = schema.FullyConnectedOptionsT(fusedActivationFunction=activation)
    writer.append("FULLY_CONNECTED", (256, len(weights)), output, constants, options)
    return writer.finish()


@pytest.mark.parametrize("activation", [0, 1])
@pytest.mark.parametrize(
    ("biases", "scales"),
    [
        pytest.param([0, 1, -1, 2], [1 / 4, 1 / 8, 3 / 16, 1 / 64], id="ties"),
        pytest.param([0, 1, -1, 2], [1 / 2, 1, 2.5, 1 / 4], id="ties with left shifts"),
        pytest.param(
            [2**29 - 999, 999 - 2**29, 2**28, 9], [0.99 / 2**22, 0.9 / 2**22, 2**-22, 2**-9], id="29 bits"
        ),
        pytest.param([2**30 - 999, 999 - 2**30, 2**29, 9], [2**-24, 2**-31, 2**-30, 2**-40], id="30 bits"),
        pytest.param([2**31 - 999, 999 - 2**31, 2**30, 9], [2**-25, 2**-32, 2**-31, 2**-40], id="31 bits"),
    ],
)
def test_rounding_at_its_edges(biases, scales, activation, tmp_path):
    assert_bit_exact(dense_model([1, 1, -1, 2], biases, scales, Quantisation(1.0, 3), activation), tmp_path)


def test_one_weight_scale_is_multiplied_in_double_precision(tmp_path):
    # A single-precision product of the scales would put some of these sums on the other side of a half.
    input_scale, scale = np.float32(0.3), np.float32(1e-6 / 0.6)
    biases = np.arange(100.5, 104) / (float(input_scale) * float(scale))
    model = dense_model([1] * 4, biases, [scale], Quantisation(1.0, 0), input_scale=float(input_scale))
    assert len(np.unique(assert_bit_exact(model, tmp_path))) == 5


def assert_table_matches(writer: ChainWriter) -> None:
    """For a model of 256 inputs that ends in a table. It needs no compiler, so it can try many scales."""
    model, values = writer.finish(), np.arange(-128, 128, dtype=np.int8)
    table = read_network(model).layers[-1].table
    np.testing.assert_array_equal(table - 128, helpers.interpret(model, values[None])[0])


def test_sigmoid_tables_at_many_scales():
    rng = np.random.default_rng(0)
    for scale in 2 ** rng.uniform(-12, 2, 100):
        writer = ChainWriter((1, 256), Quantisation(scale, int(rng.integers(-128, 128))))
        writer.append("LOGISTIC", (1, 256), PROBABILITY)
        assert_table_matches(writer)


@pytest.mark.parametrize(("classes", "scale"), [(1, 0.1), (2, 0.02), (6, 0.3), (6, 40.0), (511, 1e-4)])
def test_softmax(classes, scale, tmp_path):
    writer = ChainWriter((8, classes), Quantisation(scale, 5))
    writer.append("SOFTMAX", (8, classes), PROBABILITY, options=schema.SoftmaxOptionsT(beta=1.0))
    assert_bit_exact(writer.finish(), tmp_path, count=300)


def test_a_model_that_only_reshapes(tmp_path):
    assert_bit_exact(chain(["reshape"], seed=0, length=9, channels=3), tmp_path)


def test_the_arena_is_sufficient_and_not_lavish():
    for model in [*map(named_tflite, NAMED), *map(random_chain, range(100))]:
        network = read_network(model)
        inputs = helpers.random_inputs(network, 1)
        assert helpers.interpret(model, inputs, network.arena_bytes).size == network.outputs
    model = named_tflite("long")
    network = read_network(model)
    with pytest.raises(RuntimeError):
        helpers.interpret(model, helpers.random_inputs(network, 1), network.arena_bytes // 2)


@pytest.mark.parametrize("operator", ["RELU", "QUANTIZE"])
def test_rescaling_tables_where_the_ratio_of_scales_is_nearly_a_tie(operator):
    """Whether the scales are divided in single or double precision shows only here."""
    rng = np.random.default_rng(0)
    for scale in rng.uniform(0.01, 0.1, 60):
        writer = ChainWriter((1, 256), Quantisation(scale, -20))
        writer.append(operator, (1, 256), Quantisation(scale / rng.choice([0.75, 1.5, 2.5]), -100))
        assert_table_matches(writer)


@pytest.mark.parametrize("fused", [False, True])
def test_relu6_where_six_is_nearly_a_tie(fused):
    pool = schema.Pool2DOptionsT(
        strideH=1, strideW=1, filterHeight=1, filterWidth=1, fusedActivationFunction=3
    )
    for steps in np.arange(100.5, 160):
        writer = ChainWriter((1, 1, 1, 256), Quantisation(6 / steps, -100))
        writer.append("MAX_POOL_2D" if fused else "RELU6", writer.shape, options=pool if fused else None)
        assert_table_matches(writer)
