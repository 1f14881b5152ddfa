"""The stages that run a finished detector: hil and detect."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

import numpy as np

from arcforge.evaluation.hil import HilResult
from arcforge.evaluation.targets import HOST, DeviceTarget, Target
from arcforge.files import write_file
from arcforge.pipeline import firmware, stages
from arcforge.progress import console, track, working
from arcforge.project import Project
from arcforge.recipes.base import Detection
from arcforge.training.trained import TrainedModel
from arcforge_codegen.library import generate_library
from arcforge_hil import connect

if TYPE_CHECKING:
    from arcforge.recordings.listing import Listed
    from arcforge.recordings.recording import Scale


@contextmanager
def open_target(project: Project, model: TrainedModel, name: str) -> Iterator[Target]:
    if name == HOST:
        if edited := firmware.library_edits(project):
            console.print(f"Using your edits to {', '.join(sorted(edited))}")
        yield firmware.host_detector(project, generate_library(model.detector, model.tflite))
        return
    firmware.compile_firmware(project, firmware.write_firmware(project, model))
    with connect(project.device_json, name) as device:
        yield DeviceTarget(device)


def hil(project: Project, target: str = firmware.QEMU, workers: int | None = None) -> HilResult:
    """Stream examples and adverse inputs to `target`, and compare each feature, score and trip."""
    with project.locked():
        model, library, _ = stages.through_build(project, workers)
        return firmware.check_device(project, model, library, target)


def _explained(
    project: Project, model: TrainedModel, target: Target, host: Target, item: "Listed", stem: Path
) -> Detection:
    from arcforge.evaluation.events import Monitoring
    from arcforge.evaluation.explain import Explanation, Witness
    from arcforge.reports.events import event_picture
    from arcforge.reports.explanation import picture

    with TemporaryFile() as spool:
        witness = Witness(target, spool)
        detection = project.recipe.detect(item.file, model.detector, witness, *item[1:])
        # A classifier may leave out the start of a file.
        case = Explanation.of(witness, host, model.detector, getattr(detection, "starts_s", [0.0])[0])
        if isinstance(detection, Monitoring):
            labels = [model.detector.classes.index(detection.label_of(n)) for n in range(len(case.labels))]
            case = replace(case, labels=np.array(labels, np.uint8))
            for number, window in enumerate(detection.events, 1):
                write_file(Path(f"{stem}.event-{number}.png"), event_picture(detection, window, case.counts))
        write_file(Path(f"{stem}.png"), picture(case, detection.summary().partition("\n")[0]))
        write_file(Path(f"{stem}.csv"), case.table().encode("utf-8-sig"))
    return detection


def detect(
    project: Project,
    files: Sequence[str | os.PathLike[str]],
    target: str = HOST,
    channel: str | None = None,
    scale: "Scale" = None,
    rate: float | None = None,
    explain: str | os.PathLike[str] | None = None,
) -> list[Detection]:
    """Run the trained detector over each file, from a fresh state. A folder or a manifest gives its files.

    The folder `explain` gets a picture and a table of each.
    """
    from arcforge.recordings.listing import EXPLAINED, listed

    model, items = stages.trained_model(project), list(listed(files, channel, scale, rate))
    detections, names = [], Counter[str]()
    with working("Detecting"), open_target(project, model, target) as opened:
        host = opened
        if explain is not None and target != HOST:
            host = firmware.host_detector(project, generate_library(model.detector, model.tflite))
        for item in track(items, "Detecting", len(items)):
            if explain is None:
                detections.append(project.recipe.detect(item.file, model.detector, opened, *item[1:]))
                continue
            name = Path(item.file).name
            names[name.casefold()] += 1
            again = f"-{names[name.casefold()]}" if names[name.casefold()] > 1 else ""
            detections.append(
                _explained(project, model, opened, host, item, Path(explain, name + again + EXPLAINED))
            )
    return detections
