"""An int8 `.tflite` as C that gives the same bits as the TFLite-Micro interpreter.

flatbuffer -> operators -> layers (a graph) -> steps (fused) -> schedule (tiles, buffers) -> templates
"""

from arcforge_codegen.network.network import Network, read_network

__all__ = ["Network", "read_network"]
