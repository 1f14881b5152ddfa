"""The detector as a self-contained C library."""

import hashlib
import math
from dataclasses import dataclass

from arcforge_codegen.description import Detector, TripRule
from arcforge_codegen.errors import CodegenError
from arcforge_codegen.network import read_network
from arcforge_codegen.rendering import Sources, render_folder

_TRIP_THRESHOLD = 60_000


@dataclass(frozen=True)
class Library:
    detector: Detector
    sources: Sources
    model_hash: str


def _trip_steps(rule: TripRule) -> list[dict[str, int]]:
    return [
        {
            "counts": counts,
            "verdicts": verdicts,
            "level": round(256 * math.log2(counts)) if counts else 1 - 2**15,
            "weight": math.ceil(_TRIP_THRESHOLD / verdicts),
        }
        for counts, verdicts in rule.steps
    ]


def generate_library(detector: Detector, model: bytes) -> Library:
    """Generate the C for `detector` around the int8 `.tflite` in `model`."""
    network = read_network(model)
    features = len(detector.front_end.feature_names)
    if (network.inputs, network.outputs) != (detector.history * features, len(detector.classes)):
        raise CodegenError(
            f"the model has {network.inputs} inputs and {network.outputs} outputs, but the detector has "
            f"{detector.history} x {features} features and {len(detector.classes)} classes"
        )
    parts = detector.front_end.sources() | network.sources()

    def complete(model_hash: str) -> Sources:
        return parts | render_folder(
            "detector",
            detector=detector,
            model_hash=model_hash,
            trip_threshold=_TRIP_THRESHOLD,
            trip_steps=_trip_steps(detector.trip) if detector.trip else [],
            c_files=["src/arcforge.c", *sorted(path for path in parts if path.endswith(".c"))],
        )

    model_hash = hashlib.sha256(repr(sorted(complete("").items())).encode()).hexdigest()
    return Library(detector, complete(model_hash), model_hash)
