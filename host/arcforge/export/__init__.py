"""A trained network as ONNX and as the full-int8 `.tflite` that the generator reads.

Arrays are float32 `(n, length, channels)`, channels last as on the device, and both files take that layout.
The torch model takes `(n, channels, length)`.
"""

from arcforge.export.from_keras import keras_to_tflite
from arcforge.export.to_onnx import export_onnx
from arcforge.export.to_tflite import export_tflite

__all__ = ["export_onnx", "export_tflite", "keras_to_tflite"]
