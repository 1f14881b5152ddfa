"""A trained model as it is stored in build/model: all that the later stages need."""

import hashlib
import io
import json
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from arcforge.errors import InputError
from arcforge.files import write_file, write_json
from arcforge.training.scores import Evaluation
from arcforge_codegen.description import Adc, Channel, Detector, Grade, InputScaling, Stage
from arcforge_codegen.front_ends import FRONT_ENDS

# The second added stages, and the third describes each channel and added feeder monitors.
_FORMATS = (1, 2, 3)
_INDEX = "model.json"
_STAGE_FILE = "stage-{}.tflite"
_LEVELS_FILE = "healthy-levels.npy"

Levels = NDArray[np.float32]
"""For each healthy case and each grade that can trip, the highest threshold at which it would, as a logit."""
NO_LEVELS: Levels = np.empty((0, 0), np.float32)


@dataclass(frozen=True)
class TrainedModel:
    detector: Detector
    tflite: bytes
    onnx: bytes | None
    """None for a user's own model."""
    evaluation: Evaluation
    known_input: NDArray[np.int16]
    """What the firmware's self-test runs."""
    examples: dict[str, NDArray[np.int16]]
    """Streams by title, for the emulator check and the report."""
    healthy_levels: Levels = field(default_factory=NO_LEVELS.copy)
    """What an arc detector's thresholds were set on."""

    @property
    def healthy_examples(self) -> list[str]:
        """Those that must not trip. A stored model says so by the first word of the title."""
        return [title for title in self.examples if title.startswith("healthy ")]

    @property
    def input_shape(self) -> tuple[int, int]:
        """The `(length, channels)` of a network without stages."""
        detector, channels = self.detector, self.detector.front_end.input_channels
        return detector.history * len(detector.front_end.feature_names) // channels, channels


class DamagedModel(InputError):
    """The stored files are missing or unreadable; training again mends it."""


def checksum(index: Any) -> int:
    """Stored in the index, because a damaged digit still parses."""
    return zlib.crc32(json.dumps(index).encode())


def _changed(path: Path) -> InputError:
    return InputError(f"{path} has changed since training; restore it, or remove it to retrain")


def _describe(detector: Detector) -> dict[str, Any]:
    kind = next(name for name, front_end in FRONT_ENDS.items() if front_end is type(detector.front_end))
    description = asdict(detector)
    description["front_end"]["kind"] = kind
    if not detector.severities:
        del description["severities"]
    if description.pop("stages"):
        description["stages"] = {stage.name: stage.spans for stage in detector.stages}
    return description


def _with_channels(adc: dict[str, Any], origin: dict[str, Any]) -> dict[str, Any]:
    """Before the third format there were full scales alone: an arc detector's, or a classifier's."""
    if names := origin.get("record", {}).get("channels"):
        channels = [Channel(*each) for each in zip(names, adc["full_scale"], strict=True)]
    else:
        channels = [Channel.current(*adc["full_scale"])]
    return {"bits": adc["bits"], "channels": channels}


def _detector(stored: dict[str, Any], files: dict[str, bytes]) -> Detector:
    kind: Any = FRONT_ENDS[stored["front_end"].pop("kind")]
    return Detector(
        front_end=TypeAdapter(kind).validate_python(stored["front_end"]),
        adc=TypeAdapter(Adc).validate_python(stored["adc"]),
        classes=tuple(stored["classes"]),
        history=stored["history"],
        scaling=TypeAdapter(InputScaling).validate_python(stored["scaling"]),
        grades=tuple(Grade(**grade) for grade in stored["grades"]),
        severities=tuple(stored.get("severities", ())),
        stages=tuple(
            Stage(name, files[_STAGE_FILE.format(name)], tuple(spans))
            for name, spans in stored.get("stages", {}).items()
        ),
    )


def save_model(model: TrainedModel, origin: dict[str, Any], folder: Path) -> None:
    """`origin` says what the model was trained from. The index goes last and vouches for the rest."""
    streams = io.BytesIO()
    np.savez_compressed(streams, model.known_input, *model.examples.values())
    files = {"model.tflite": model.tflite, "examples.npz": streams.getvalue()}
    files |= {_STAGE_FILE.format(stage.name): stage.model for stage in model.detector.stages}
    if model.onnx:
        files["model.onnx"] = model.onnx
    if len(model.healthy_levels):
        np.save(levels := io.BytesIO(), model.healthy_levels)
        files[_LEVELS_FILE] = levels.getvalue()
    for path in (folder / _INDEX, folder / _LEVELS_FILE, *folder.glob(_STAGE_FILE.format("*"))):
        path.unlink(missing_ok=True)
    for name, content in files.items():
        write_file(folder / name, content)
    index = {
        "format": _FORMATS[-1],
        "origin": origin,
        "sha256": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
        "examples": list(model.examples),
        "evaluation": model.evaluation.model_dump(),
        "detector": _describe(model.detector),
    }
    write_json(folder / _INDEX, index | {"checksum": checksum(index)})


def load_model(folder: Path) -> tuple[TrainedModel, dict[str, Any]]:
    """The model in `folder`, and its origin."""
    path = folder / _INDEX
    if not path.exists():
        raise DamagedModel(f"{folder} holds no trained model; run `arcforge train` or `arcforge run`")
    try:
        index = json.loads(path.read_bytes())
        if index["format"] in _FORMATS:
            if index.pop("checksum") != checksum(index):
                raise _changed(path)
            files = {name: (folder / name).read_bytes() for name in index["sha256"]}
            for name, content in files.items():
                if hashlib.sha256(content).hexdigest() != index["sha256"][name]:
                    raise _changed(folder / name)
            if index["format"] < 3:
                index["detector"]["adc"] = _with_channels(index["detector"]["adc"], index["origin"])
            known_input, *examples = np.load(io.BytesIO(files["examples.npz"])).values()
            model = TrainedModel(
                _detector(index["detector"], files),
                files["model.tflite"],
                files.get("model.onnx"),
                Evaluation.model_validate(index["evaluation"]),
                known_input,
                dict(zip(index["examples"], examples, strict=True)),
                np.load(io.BytesIO(files[_LEVELS_FILE])) if _LEVELS_FILE in files else NO_LEVELS,
            )
            return model, index["origin"]
    except InputError:
        raise
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise DamagedModel(f"{folder} is damaged ({error}); run `arcforge train`") from None
    raise InputError(f"{path} has format {index['format']}, which needs a newer arcforge")
