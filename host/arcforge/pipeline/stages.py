"""The stages that make things: simulate, train, generate and compile."""

import hashlib
import json
import os
import platform
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from arcforge.errors import InputError
from arcforge.progress import console, working
from arcforge.project import SETTINGS_FILE, Project
from arcforge.project.generated import edited_files, naming_edits, with_edits, write_generated
from arcforge.project.own_model import GO_BACK, OwnModel, own_model
from arcforge.recipes import recipe_named
from arcforge.store import Stamp, Stored, fingerprint, source_digest
from arcforge.training.trained import DamagedModel, TrainedModel, load_model, save_model
from arcforge_codegen.firmware import build_project, generate_project
from arcforge_codegen.host import HostDetector, host_flags, shared_library
from arcforge_codegen.library import Library, generate_library
from arcforge_codegen.network import Network, read_network
from arcforge_codegen.prefix import DEFAULT_PREFIX, with_prefix
from arcforge_codegen.rendering import Sources

if TYPE_CHECKING:
    from arcforge.recordings import Entry

JUNIT_FILE = "verify.xml"
REPORT_FILE = "report.html"
NO_TRAINING = "ARCFORGE_NO_TRAINING"

_LIBRARY = "lib/arcforge/"
# What a model's origin holds besides the settings.
_RECORDINGS, _RULES, _CODE = "recordings", "the standard's limits", "code"
_SIZE = "size"
_NOT_SETTINGS = (_RECORDINGS, _RULES, _CODE, _SIZE)
_TRAINING_CODE = tuple(
    f"arcforge.{name}" for name in ("simulation", "datasets", "training", "export", "recipes")
)


def entries_of(project: Project, manifests: tuple[str, ...]) -> list["Entry"]:
    if not manifests:
        return []
    from arcforge.recordings import read_manifests

    return read_manifests(project.paths(manifests))


def files_of(entries: list["Entry"]) -> list[Path]:
    """Every file that reading them opens."""
    if not entries:
        return []
    from arcforge.recordings.formats import companion

    named = dict.fromkeys(entry.file for entry in entries)
    return [*named, *filter(None, map(companion, named))]


def recordings_fingerprint(entries: list["Entry"]) -> str:
    rows: list[tuple[Any, ...]] = [
        (e.label, e.group, e.name, e.channel, e.scale or 1.0, e.rate_hz, e.start_s, e.end_s) for e in entries
    ]
    rows += [(number, e.arc_amps) for number, e in enumerate(entries) if e.arc_amps]
    return fingerprint(rows, files=files_of(entries))


def _differences(old: Any, new: Any, name: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old.keys() | new.keys():
            yield from _differences(old.get(key), new.get(key), f"{name}.{key}".lstrip("."))
    elif old != new:
        yield name


def origin_of(project: Project) -> dict[str, Any]:
    return project.settings.for_training() | {_RULES: project.recipe.rules()}


def _changed(origin: dict[str, Any], project: Project) -> set[str]:
    """The recordings do not count: a model can be used where they are not at hand."""
    values = {name: value for name, value in origin.items() if name not in _NOT_SETTINGS}
    if values["recipe"] != project.settings.recipe:
        return {"recipe"}
    # Read as a project's file is, so that a setting which is newer than the model is no change.
    source = project.build / "model"
    stored = Project(
        project.root, recipe_named(values["recipe"], source).read_settings(values, project.root, source)
    )
    changed = set(_differences(stored.settings.for_training(), project.settings.for_training()))
    if not changed:
        return set() if origin[_RULES] == project.recipe.rules() else {_RULES}
    # Rules that follow from a changed setting are no change of their own.
    with suppress(InputError):
        if origin[_RULES] == stored.recipe.rules():
            return changed
    return changed | {_RULES}


def _changed_settings(origin: dict[str, Any], project: Project) -> str:
    return ", ".join(sorted(_changed(origin, project)))


def is_network_only(project: Project) -> bool:
    own = own_model(project)
    return bool(own and own.network_only)


def _chosen_model(project: Project, own: OwnModel) -> TrainedModel:
    if own.network_only:
        raise InputError(
            f"{project.root} holds {own} alone, with no detector around it, so only `generate`, `build` and "
            f"`profile` apply. {GO_BACK}"
        )
    again = f"run `arcforge generate --model` again. {GO_BACK}"
    try:
        model, origin = load_model(own.folder(project))
    except InputError:
        raise InputError(f"{own.folder(project)}: the copy of {own} is damaged; {again}") from None
    if changed := _changed_settings(origin, project):
        raise InputError(f"{project.root / SETTINGS_FILE}: {changed} changed since you chose {own}; {again}")
    console.print(f"Using {own} in place of the trained network")
    return model


def trained_model(project: Project) -> TrainedModel:
    """The stored model or the user's own, provided that it belongs to today's settings. It never trains."""
    if own := own_model(project):
        return _chosen_model(project, own)
    model, origin = load_model(project.build / "model")
    if changed := _changed_settings(origin, project):
        raise InputError(
            f"{project.root / SETTINGS_FILE}: {changed} changed since training; run `arcforge train`"
        )
    return model


def recordings_changed(project: Project) -> bool:
    """Since the project's own model was trained. What a user's model learnt from is unknown."""
    if own_model(project):
        return False
    _, origin = load_model(project.build / "model")
    entries = entries_of(project, project.settings.data.manifests)
    return bool(origin[_RECORDINGS] != recordings_fingerprint(entries))


def retire_results(project: Project) -> None:
    """So that nobody takes the last model's results or images for the new one's."""
    for path in (project.build / JUNIT_FILE, project.build / REPORT_FILE, project.device_json):
        path.unlink(missing_ok=True)


def simulate(project: Project, workers: int | None = None) -> list[Path]:
    """Simulate the training set into build/simulation, and return its files."""
    with project.locked(), working("Simulating"):
        return project.recipe.simulate(workers)


def train(project: Project, workers: int | None = None) -> TrainedModel:
    """The user's own model if they have chosen one, and else `train_project_model`."""
    return trained_model(project) if own_model(project) else train_project_model(project, workers)


def _stored_if_trained_on(recordings: str, folder: Path) -> tuple[TrainedModel, dict[str, Any]] | None:
    with suppress(DamagedModel):
        model, origin = load_model(folder)
        return (model, origin) if origin[_RECORDINGS] == recordings else None
    return None


def may_train() -> bool:
    return os.environ.get(NO_TRAINING, "").lower() in ("", "0", "false")


def _committed_model(project: Project) -> TrainedModel:
    """Where nothing may train. The recordings that it learnt from need not be there, but must not differ."""
    advice = f"{NO_TRAINING} is set, so do that on your own computer, and commit build/model"
    try:
        model, origin = load_model(project.build / "model")
    except DamagedModel as error:
        raise InputError(f"{error}. {advice}") from None
    changed = _changed(origin, project)
    try:
        changed |= {"data.manifests or their recordings"} if recordings_changed(project) else set()
    except InputError as error:
        console.print(f"Using the stored model without comparing it with its recordings: {error}")
    if changed:
        names = ", ".join(sorted(changed))
        raise InputError(f"{project.root}: {names} changed since training; run `arcforge train`. {advice}")
    return model


def train_project_model(project: Project, workers: int | None) -> TrainedModel:
    """Train into build/model, unless the model there comes from the same settings and recordings."""
    # Sizes are tried by these very stages.
    from arcforge.pipeline.sizing import still_suits, train_to_fit

    if not may_train():
        return _committed_model(project)
    folder, model = project.build / "model", None
    with project.locked():
        entries = entries_of(project, project.settings.data.manifests)
        recordings, code = recordings_fingerprint(entries), source_digest(*_TRAINING_CODE)
        if stored := _stored_if_trained_on(recordings, folder):
            earlier, origin = stored
            changed, size = _changed(origin, project), origin.get(_SIZE, {})
            if not still_suits(size, project, workers):
                changed.add(_SIZE)
            if not changed:
                if origin.get(_CODE) != code:
                    console.print(
                        f"Keeping the model of another version of arcforge; delete {folder} to train anew"
                    )
                return earlier
            if model := project.recipe.retuned(earlier, changed, workers):
                console.print(
                    f"Keeping the network, with its thresholds set for the new {', '.join(changed)}"
                )
                code = origin.get(_CODE, "")
        if model is None:
            model, size = train_to_fit(project, entries, workers)
        retire_results(project)
        save_model(model, origin_of(project) | {_RECORDINGS: recordings, _CODE: code, _SIZE: size}, folder)
        return model


def library_edits(project: Project) -> dict[str, str]:
    edits = edited_files(project.build / "firmware").items()
    return {name.removeprefix(_LIBRARY): text for name, text in edits if name.startswith(_LIBRARY)}


def host_detector(project: Project, library: Library) -> HostDetector:
    """The library as the firmware has it, so with the user's edits."""
    folder = project.build / "firmware"
    edited = replace(library, sources=with_edits(folder, _LIBRARY, library.sources))

    def compile_once(sources: Sources) -> bytes:
        origin = fingerprint(sources, platform.system(), platform.machine(), host_flags())
        stored = Stored(project.build / "host" / "library.bin", origin)
        if not (content := stored.read()):
            content = shared_library(sources)
            with suppress(OSError):  # A read-only project still works.
                stored.write(content)
        return content

    with naming_edits(folder), working("Compiling for this computer"):
        return HostDetector(edited, compile_once)


def _write_sources(project: Project, folder: Path, sources: Sources) -> None:
    if edited := write_generated(folder, sources, project.locked()):
        console.print(f"Keeping your edits to {', '.join(edited)}")


def _write_prefixed(project: Project, sources: Sources, original: Path) -> None:
    """The copy of the library in `original` under the project's prefix, if it has one."""
    folder, prefix = project.build / "library", project.settings.library.prefix
    if edited := sorted(edited_files(folder)):
        raise InputError(
            f"{folder}: nothing would check your edits to {', '.join(edited)}; "
            f"make them in {original} instead, and move these files away"
        )
    copy = {} if prefix == DEFAULT_PREFIX else with_prefix(sources, prefix)
    _write_sources(project, folder, {f"{prefix}/{path}": text for path, text in copy.items()})


def write_firmware(project: Project, model: TrainedModel) -> Library:
    library = generate_library(model.detector, model.tflite)
    known_verdicts = host_detector(project, library).run(model.known_input)
    sources = generate_project(
        library, project.settings.board.description(), model.known_input, known_verdicts
    )
    _write_sources(project, project.build / "firmware", sources)
    _write_prefixed(project, library.sources | library_edits(project), project.build / "firmware" / _LIBRARY)
    return library


def write_network(project: Project) -> tuple[Network, Sources]:
    """The library of a network alone, and its sources with the user's edits."""
    own, folder = own_model(project), project.build / "network"
    assert own is not None
    path = own.folder(project) / "model.tflite"
    if not path.is_file() or hashlib.sha256(content := path.read_bytes()).hexdigest() != own.sha256:
        raise InputError(f"{path}: the copy of {own} is damaged; run `arcforge generate --model` again")
    console.print(f"Using {own} alone")
    network = read_network(content)
    _write_sources(project, folder, sources := network.library())
    sources |= edited_files(folder)
    _write_prefixed(project, sources, folder)
    return network, sources


def generate(project: Project, workers: int | None = None) -> Path:
    """Write the C library, in a PlatformIO project unless it is a network alone, and return its folder."""
    with project.locked():
        if is_network_only(project):
            write_network(project)
            folder = project.build / "network"
        else:
            project.settings.check_wiring()
            write_firmware(project, train(project, workers))
            folder = project.build / "firmware" / _LIBRARY
    prefix = project.settings.library.prefix
    return folder if prefix == DEFAULT_PREFIX else project.build / "library" / prefix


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
        folder = project.build / "firmware"
        with project.locked(), naming_edits(folder), working("Building the firmware", announce=True):
            build_project(folder, library, project.settings.board.description(), project.device_json)
            stamp.write(firmware_fingerprint(project), True)
    return dict(json.loads(project.device_json.read_bytes())["library"])


def through_build(project: Project, workers: int | None) -> tuple[TrainedModel, Library, dict[str, int]]:
    """Bring the model, its sources and the images up to date. The last value is the library's sizes."""
    with project.locked():
        project.settings.check_wiring()
        model = train(project, workers)
        library = write_firmware(project, model)
        return model, library, compile_firmware(project, library)
