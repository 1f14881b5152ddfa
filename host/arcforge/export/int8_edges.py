"""Vendors ship int8 models that take and give float or uint8. The library works on the int8 within."""

from contextlib import suppress

from ai_edge_litert import schema_py_generated as schema

from arcforge.export.flatbuffer import packed
from arcforge_codegen.network.flatbuffer import DAMAGE

_CONVERSIONS = (schema.BuiltinOperator.QUANTIZE, schema.BuiltinOperator.DEQUANTIZE)


def with_int8_edges(model: bytes) -> bytes:
    """Without any operators that convert its input to int8, or its output from int8."""
    # The reader says what is wrong with a damaged file.
    with suppress(*DAMAGE):
        root = schema.ModelT.InitFromPackedBuf(model, 0)
        graph = root.subgraphs[0]
        (first,), (last,), kept = graph.inputs, graph.outputs, []
        is_int8 = [tensor.type == schema.TensorType.INT8 for tensor in graph.tensors]
        for operator in graph.operators:
            code = root.operatorCodes[operator.opcodeIndex]
            converts = max(code.builtinCode, code.deprecatedBuiltinCode) in _CONVERSIONS
            source, result = operator.inputs[0], operator.outputs[0]
            if converts and source == first and is_int8[result] and not is_int8[source]:
                graph.inputs = [result]
            elif converts and result == last and is_int8[source] and not is_int8[result]:
                graph.outputs = [source]
            else:
                kept.append(operator)
        if len(kept) < len(graph.operators):
            graph.operators, root.signatureDefs = kept, None
            return packed(root)
    return model
