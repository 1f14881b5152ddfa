"""What someone who runs the `.tflite` in TFLite-Micro must give the interpreter."""

from arcforge_codegen.network.flatbuffer import Graph

ALIGNMENT = 16
# The interpreter's own records, in bytes, rounded up from a 64-bit build; a 32-bit one needs less.
FIXED_BYTES = 2048
BYTES_PER_TENSOR = 96
BYTES_PER_OPERATOR = 256
# A multiplier and a shift that stay, and a copy of the quantisation while an operator is prepared.
BYTES_PER_SCALE = 12


def _most_alive(graph: Graph) -> int:
    most, alive = 2, {graph.output}
    for operator in reversed(graph.operators):
        alive |= {tensor for tensor in operator.inputs if tensor and not tensor.data}
        most = max(most, len(alive))
        alive -= {operator.output}
    return most


def arena_bytes(graph: Graph) -> int:
    """An arena that is large enough for the reference kernels."""
    activations = [tensor.size + ALIGNMENT for tensor in graph.tensors if not tensor.data]
    # The greedy planner can leave a gap between any two that are alive at a time.
    alive = sum(sorted(activations)[1 - 2 * _most_alive(graph) :])
    sums = max((4 * op.output.size for op in graph.operators if op.name == "MEAN"), default=0)
    records = BYTES_PER_TENSOR * len(graph.tensors) + BYTES_PER_OPERATOR * len(graph.operators)
    channels = sum(max(len(t.scales), t.shape[0], t.shape[-1]) for t in graph.tensors if t.data and t.shape)
    total = FIXED_BYTES + alive + sums + records + BYTES_PER_SCALE * channels
    return total + -total % ALIGNMENT


def resolver_method(operator: str) -> str:
    """The MicroMutableOpResolver method that registers an operator: AddConv2D for CONV_2D."""
    return "Add" + operator.title().replace("_", "").replace("Padv2", "PadV2")
