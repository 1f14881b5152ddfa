"""The stages that make things: simulate, train, generate and build."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from arcforge.errors import CheckFailed, InputError
from arcforge.pipeline.recipes import recipe_of
from arcforge.progress import console
from arcforge.project import SETTINGS_FILE, Project
from arcforge.project.generated import edited_files, write_generated
from arcforge.project.stamps import Stamp, fingerprint
from arcforge.training.trained import DamagedModel, TrainedModel, load_model, save_model
from arcforge_codegen.firmware import build_project, generate_project
from arcforge_codegen.host import HostDetector
from arcforge_codegen.library import Library, generate_library

if TYPE_CHECKING:
    from arcforge.recordings import Entry

JUNIT_FILE = "verify.xml"

_LIBRARY = "lib/arcforge/"


def entries_of(project: Project, manifests: tuple[str, ...]) -> list["Entry"]:
    if not manifests:
        return []
    from arcforge.recordings import read_manifests

    return read_manifests(project.paths(manifests))


def recordings_fingerprint(entries: list["Entry"]) -> str:
    rows = [(e.label, e.group, e.name, e.channel, e.scale, e.rate_hz, e.start_s, e.end_s) for e in entries]
    # Some formats keep their samples in a second file of the same name.
    files = dict.fromkeys(entry.file for entry in entries)
    companions = (file.with_suffix(suffix) for file in files for suffix in (".dat", ".DAT"))
    return fingerprint(rows, files=[*files, *companions])


def _differences(old: Any, new: Any, name: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        # A setting that did not exist yet at training time cannot have changed.
        for key in old.keys() & new.keys():
            yield from _differences(old[key], new[key], f"{name}.{key}".lstrip("."))
    elif old != new:
        yield name


def _origin(project: Project) -> dict[str, Any]:
    return project.settings.for_training() | {"the standard's limits": recipe_of(project).rules()}


def trained_model(project: Project) -> TrainedModel:
    """The stored model, provided that it was trained with today's settings. It never trains."""
    model, origin = load_model(project.build / "model")
    if changed := sorted(_differences(origin, _origin(project))):
        raise InputError(
            f"{project.root / SETTINGS_FILE}: {', '.join(changed)} changed since training; "
            "run `arcforge train`"
        )
    return model


def simulate(project: Project, workers: int | None = None) -> list[Path]:
    """Simulate the training set into build/simulation, and return its files."""
    with project.locked():
        return recipe_of(project).simulate(workers)


def train(project: Project, workers: int | None = None) -> TrainedModel:
    """Train into build/model, unless the model there comes from the same settings and recordings."""
    folder = project.build / "model"
    with project.locked():
        entries = entries_of(project, project.settings.data.manifests)
        origin = _origin(project) | {"recordings": recordings_fingerprint(entries)}
        with suppress(DamagedModel):
            model, stored_origin = load_model(folder)
            if not any(_differences(stored_origin, origin)):
                return model
        console.print("Training the detector")
        model = recipe_of(project).train(entries, workers)
        (project.build / JUNIT_FILE).unlink(missing_ok=True)
        save_model(model, origin, folder)
        return model


def library_edits(project: Project) -> dict[str, str]:
    edits = edited_files(project.build / "firmware").items()
    return {name.removeprefix(_LIBRARY): text for name, text in edits if name.startswith(_LIBRARY)}


def host_detector(project: Project, library: Library) -> HostDetector:
    """The library as the firmware has it, so with the user's edits."""
    edited = replace(library, sources=library.sources | library_edits(project))
    return HostDetector(edited, cache=project.build / "host")


def write_firmware(project: Project, model: TrainedModel) -> Library:
    library = generate_library(model.detector, model.tflite)
    known_verdicts = host_detector(project, library).run(model.known_input)
    sources = generate_project(
        library, project.settings.board.description(), model.known_input, known_verdicts
    )
    if edited := write_generated(project.build / "firmware", sources, project.locked()):
        console.print(f"Keeping your edits to {', '.join(edited)}")
    return library


def generate(project: Project, workers: int | None = None) -> Library:
    """Write the C library and its PlatformIO project into build/firmware."""
    with project.locked():
        return write_firmware(project, train(project, workers))


def firmware_fingerprint(project: Project) -> str:
    """Of the sources as they are on disk, the images and device.json."""
    folder = project.build / "firmware"
    names = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    names = [name for name in names if not any(part.startswith((".", "__")) for part in name.parts)]
    return fingerprint(
        [n.as_posix() for n in names], files=[project.device_json, *(folder / n for n in names)]
    )


def compile_firmware(project: Project, library: Library) -> dict[str, int]:
    """Returns the library's `flash_bytes`, `ram_bytes` and `stack_bytes`."""
    stamp = Stamp(project.build / "built.json")
    if not stamp.result(firmware_fingerprint(project)):
        with project.locked():
            console.print("Building the firmware")
            board = project.settings.board.description()
            build_project(project.build / "firmware", library, board, project.device_json)
            stamp.write(firmware_fingerprint(project), True)
    return dict(json.loads(project.device_json.read_bytes())["library"])


def through_build(project: Project, workers: int | None) -> tuple[TrainedModel, Library, dict[str, int]]:
    """Bring the model, its sources and the images up to date. The last value is the library's sizes."""
    with project.locked():
        model = train(project, workers)
        library = write_firmware(project, model)
        return model, library, compile_firmware(project, library)


def over_budget(project: Project, costs: dict[str, int]) -> list[str]:
    return [
        f"{name} is {costs[name]:,}, over the {limit:,} of budget.{name}"
        for name, limit in project.settings.budget
        if costs.get(name, 0) > limit
    ]


def build(project: Project, workers: int | None = None) -> dict[str, int]:
    """Build every image with PlatformIO, and return the library's sizes if they are within budget."""
    _, _, sizes = through_build(project, workers)
    if problems := over_budget(project, sizes):
        raise CheckFailed("; ".join(problems))
    return sizes
