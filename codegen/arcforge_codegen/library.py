"""The detector as a self-contained C library."""

import hashlib
from dataclasses import dataclass

from arcforge_codegen.description import Detector
from arcforge_codegen.errors import CodegenError
from arcforge_codegen.monitor import monitor_sources
from arcforge_codegen.network import read_network
from arcforge_codegen.rendering import Sources, render_folder
from arcforge_codegen.stages import stage_sources


@dataclass(frozen=True)
class Library:
    detector: Detector
    sources: Sources
    model_hash: str


def generate_library(detector: Detector, model: bytes) -> Library:
    """Generate the C for `detector` around the int8 `.tflite` in `model`."""
    network = read_network(model)
    features = len(detector.front_end.feature_names)
    inputs = network.inputs if detector.stages else detector.history * features
    if (network.inputs, network.outputs) != (inputs, len(detector.classes)):
        raise CodegenError(
            f"the model has {network.inputs} inputs and {network.outputs} outputs, but the detector has "
            f"{detector.history} x {features} features and {len(detector.classes)} classes"
        )
    parts = detector.front_end.sources() | network.sources()
    if detector.stages:
        parts |= stage_sources(detector, network)
    if detector.severities:
        parts |= monitor_sources(detector, network)

    def complete(model_hash: str) -> Sources:
        return parts | render_folder(
            "detector",
            detector=detector,
            inputs=inputs,
            model_hash=model_hash,
            c_files=["src/arcforge.c", *sorted(path for path in parts if path.endswith(".c"))],
        )

    model_hash = hashlib.sha256(repr(sorted(complete("").items())).encode()).hexdigest()
    return Library(detector, complete(model_hash), model_hash)
