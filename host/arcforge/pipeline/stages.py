"""The stages that make things: simulate, train, generate and compile."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from arcforge.errors import InputError
from arcforge.pipeline import firmware
from arcforge.pipeline.sizing import still_suits, train_to_fit
from arcforge.progress import console, working
from arcforge.project import SETTINGS_FILE, Project
from arcforge.project.own_model import GO_BACK, OwnModel, own_model
from arcforge.recipes import recipe_named
from arcforge.store import fingerprint, source_digest
from arcforge.training.trained import DamagedModel, TrainedModel, load_model, save_model
from arcforge_codegen.library import Library
from arcforge_codegen.prefix import DEFAULT_PREFIX

if TYPE_CHECKING:
    from arcforge.recordings import Entry

JUNIT_FILE = "verify.xml"
REPORT_FILE = "report.html"
NO_TRAINING = "ARCFORGE_NO_TRAINING"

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


def generate(project: Project, workers: int | None = None) -> Path:
    """Write the C library, in a PlatformIO project unless it is a network alone, and return its folder."""
    with project.locked():
        if is_network_only(project):
            firmware.write_network(project)
            folder = project.build / "network"
        else:
            project.settings.check_wiring()
            firmware.write_firmware(project, train(project, workers))
            folder = project.build / "firmware" / firmware.LIBRARY
    prefix = project.settings.library.prefix
    return folder if prefix == DEFAULT_PREFIX else project.build / "library" / prefix


def through_build(project: Project, workers: int | None) -> tuple[TrainedModel, Library, dict[str, int]]:
    """Bring the model, its sources and the images up to date. The last value is the library's sizes."""
    with project.locked():
        project.settings.check_wiring()
        model = train(project, workers)
        library = firmware.write_firmware(project, model)
        return model, library, firmware.compile_firmware(project, library)
