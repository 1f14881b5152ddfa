"""What `read_network` reports, and what it refuses."""

import contextlib

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from arcforge_codegen.errors import CodegenError
from arcforge_codegen.network import read_network
from network.keras_models import FIXTURES
from network.random_images import image_graph
from network.random_tflite import chain

POOLS = (FIXTURES / "pools.tflite").read_bytes()


class Editor:
    """A model opened at its first operator."""

    def __init__(self, operator="conv"):
        self.model = schema.ModelT.InitFromPackedBuf(chain([operator], seed=0, length=40, channels=4), 0)
        self.graph = self.model.subgraphs[0]
        self.operator = self.graph.operators[0]
        self.inputs = [self.graph.tensors[index] for index in self.operator.inputs]
        self.output = self.graph.tensors[self.operator.outputs[0]]

    def read(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), file_identifier=b"TFL3")
        return read_network(bytes(builder.Output()))

    def assert_refused(self, message):
        with pytest.raises(CodegenError, match=message):
            self.read()


def test_it_reports_what_the_interpreter_does():
    runtime = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")
    interpreter, network = runtime.Interpreter.from_bytes(POOLS), read_network(POOLS)
    for details, found in (
        (interpreter.get_input_details(0), (network.inputs, network.input_scale, network.input_zero_point)),
        (
            interpreter.get_output_details(0),
            (network.outputs, network.output_scale, network.output_zero_point),
        ),
    ):
        quantisation = details["quantization_parameters"]
        assert found == (details["shape"].prod(), quantisation["scales"][0], quantisation["zero_points"][0])


def test_sources_are_the_same_each_time_and_named_for_the_network():
    sources = read_network(POOLS).sources()
    assert sources == read_network(POOLS).sources()
    others = {name for name in sources if not name.startswith("src/arcforge_network")}
    assert others == {"include/arcforge_network.h", "include/arcforge_model.h", "src/arcforge_model.c"}


def test_names_in_the_file_stay_out_of_the_code():
    editor = Editor()
    editor.output.name = editor.inputs[0].name = "*/ surprise"
    assert not any("surprise" in text for text in editor.read().sources().values())


@pytest.mark.parametrize(("code", "name"), [(schema.BuiltinOperator.TANH, "TANH"), (9999, "number 9999")])
def test_an_unsupported_operator(code, name):
    editor = Editor("relu")
    editor.model.operatorCodes[0].builtinCode = code
    editor.assert_refused(f"unsupported operator {name}")


@pytest.mark.parametrize("place", [0, 1, 2])
def test_a_float_tensor(place):
    editor = Editor()
    editor.inputs[place].type = schema.TensorType.FLOAT32
    editor.assert_refused("is FLOAT32, not INT")


def test_a_bias_that_can_overflow():
    editor = Editor()
    bias = editor.inputs[2]
    editor.model.buffers[bias.buffer].data = np.full(bias.shape, 2**31 - 300, np.int32).view(np.uint8)
    editor.assert_refused(r"CONV_2D \(operator 0\): accumulator overflow")


def test_a_left_shift_that_can_overflow():
    editor = Editor()
    editor.output.quantization.scale = [1e-12]
    editor.assert_refused("accumulator overflow")


def test_a_batch():
    editor = Editor()
    editor.inputs[0].shape = [2, 1, 40, 4]
    editor.assert_refused("must be 1 x height x width x channels")


def test_a_grouped_convolution():
    editor = Editor()
    editor.inputs[0].shape = [1, 1, 40, 8]
    editor.assert_refused("groups are not supported")


def test_asymmetric_weights():
    editor = Editor()
    editor.inputs[1].quantization.zeroPoint = [3] * len(editor.inputs[1].quantization.scale)
    editor.assert_refused("zero point of 0")


def test_an_output_of_the_wrong_size():
    editor = Editor()
    editor.output.shape = [1, 1, 41, 1]
    editor.assert_refused("its output has the shape")


def test_a_loop():
    editor = Editor("relu")
    editor.operator.inputs = editor.operator.outputs
    editor.assert_refused("does not follow from the model's input")


def test_two_outputs():
    editor = Editor()
    editor.graph.outputs = [*editor.graph.outputs, 0]
    editor.assert_refused("one input and one output")


@pytest.mark.parametrize("model", [b"", b"\x89PNG" * 9, POOLS[:8], POOLS[: len(POOLS) // 2]], ids=len)
def test_a_file_that_is_cut_short_or_of_another_kind(model):
    with pytest.raises(CodegenError, match=r"not a \.tflite file|corrupt"):
        read_network(model)


@pytest.mark.parametrize(
    "model", [POOLS, image_graph(["projection", "pad", "max_pool"], 0, (6, 5, 2))], ids=len
)
def test_damaged_bytes_give_no_other_error(model):
    rng, survivors = np.random.default_rng(0), 0
    for _ in range(200):
        damaged = np.frombuffer(model, np.uint8).copy()
        damaged[rng.integers(len(damaged), size=3)] = rng.integers(256, size=3)
        with contextlib.suppress(CodegenError):
            survivors += bool(read_network(damaged.tobytes()).sources())
    # A changed weight or name cannot be noticed: the format has no checksum.
    assert 0 < survivors < 170
