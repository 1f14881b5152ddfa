"""A user's own model: in place of the trained network, or as a library on its own."""

import hashlib
import os
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from arcforge.errors import CheckFailed, InputError
from arcforge.files import write_file
from arcforge.pipeline import stages
from arcforge.progress import console, working
from arcforge.project import Project
from arcforge.project.own_model import FOLDER, OwnModel, forget_own_model
from arcforge.store import fingerprint
from arcforge.training.examples import TrainingExamples
from arcforge.training.scaling import STEPS_PER_DEVIATION
from arcforge.training.scores import Evaluation
from arcforge.training.trained import TrainedModel, save_model
from arcforge_codegen.errors import CodegenError
from arcforge_codegen.network import Network, read_network

_CALIBRATION_EXAMPLES = 2000
_FEATURES_GIVEN = "features.sha256"
_KERAS_SUFFIXES = (".keras", ".h5", ".hdf5")

File = str | os.PathLike[str]


def _around_own_network(project: Project, workers: int | None) -> TrainedModel:
    model = stages.train_project_model(project, workers)
    entries = stages.entries_of(project, project.settings.data.manifests)
    return project.recipe.for_own_network.around_own_network(model, entries, workers)


def features(project: Project, most: int = 100_000, workers: int | None = None) -> TrainingExamples:
    """Up to `most` examples to train a network on that can replace the project's."""
    with project.locked(), working("Collecting examples"):
        entries = stages.entries_of(project, project.settings.data.manifests)
        model = _around_own_network(project, workers)
        examples = project.recipe.for_own_network.examples(model, entries, most, workers)
        write_file(project.build / _FEATURES_GIVEN, _meaning_of_inputs(model))
        return examples


def _meaning_of_inputs(model: TrainedModel) -> str:
    detector = model.detector
    return fingerprint(detector.front_end.feature_names, asdict(detector.scaling), detector.classes)


def _check_features_are_current(project: Project, path: Path, workers: int | None) -> None:
    """A network that learnt from features scaled another way would go wrong without a sign."""
    given, model = project.build / _FEATURES_GIVEN, _around_own_network(project, workers)
    if given.exists() and given.read_text() != _meaning_of_inputs(model):
        raise InputError(
            f"{path}: the project has been trained again since `arcforge features`, which changed their "
            "scaling; run `arcforge features` again, and train your model on its output"
        )


def _read_calibration(path: File) -> np.ndarray:
    from arcforge.recordings.formats import reading

    with reading(Path(path)), suppress(ValueError, KeyError, EOFError, IndexError):
        inputs = np.load(path)
        inputs = inputs["inputs"] if isinstance(inputs, np.lib.npyio.NpzFile) else inputs
        inputs = inputs[:_CALIBRATION_EXAMPLES].astype(np.float32)
        if inputs.ndim >= 2 and np.isfinite(inputs).all() and inputs.any():
            return inputs.reshape(len(inputs), inputs.shape[1], -1)
    raise InputError(f"{path}: should be a .npy array of typical inputs, one a row: finite, and not all zero")


def _network(path: Path, calibration: np.ndarray | None, input_scale: float) -> Network:
    if path.suffix in _KERAS_SUFFIXES or path.is_dir():
        from arcforge.export import keras_to_tflite

        with working(f"Converting {path.name} to int8", announce=True):
            content = keras_to_tflite(path, calibration, input_scale)
    else:
        from arcforge.export.int8_edges import with_int8_edges

        given = path.read_bytes()
        if (content := with_int8_edges(given)) != given:
            console.print(f"Leaving out the conversions at the ends of {path.name}: the library is int8")
    try:
        return read_network(content)
    except CodegenError as error:
        raise InputError(f"{path}: {error}") from None


def _has_detector(directory: Path) -> bool:
    """Whether there is a trained model, or one of the user's in its place."""
    return (directory / "build/model/model.json").exists() or any(directory.glob(f"{FOLDER}/*/model.json"))


def _in_place_of(model: TrainedModel, network: Network, path: Path) -> TrainedModel:
    """`model` with `network`, and with the scaling of its features changed to that network's input."""
    (length, channels), classes = model.input_shape, model.detector.classes
    shape = [size for size in network.input_shape if size != 1]
    fits = shape in ([size for size in (length, channels) if size != 1], [length * channels])
    if not fits or network.outputs != len(classes):
        raise InputError(
            f"{path}: the model takes {' x '.join(map(str, shape or [1]))} and gives {network.outputs} "
            f"values, but this project's detector needs {length} x {channels} and {len(classes)} "
            f"({', '.join(classes)}); --network-only makes a library of the network alone"
        )
    scaling = model.detector.scaling
    gains = tuple(round(gain / (STEPS_PER_DEVIATION * network.input_scale)) for gain in scaling.gains)
    if not 1 / 4096 <= network.input_scale <= 1 or max(gains) >= 2**31:
        raise InputError(
            f"{path}: its input scale of {network.input_scale:.3g} does not suit features from -4 to 4; "
            "quantise it on the output of `arcforge features`"
        )
    detector = replace(model.detector, scaling=replace(scaling, gains=gains))
    return replace(
        model, detector=detector, tflite=network.model, onnx=None, evaluation=Evaluation(scores=[])
    )


def use_model(
    directory: File,
    file: File,
    network_only: bool = False,
    calibration: File | None = None,
    workers: int | None = None,
) -> OwnModel:
    """Make an int8 `.tflite` or a `.keras` file the project's model, until `use_trained_model`.

    It replaces the network of a trained project. Elsewhere, or with `network_only`, it stands alone.
    `calibration` is a file of typical inputs on which to quantise a Keras model.
    """
    path, is_keras = Path(file), Path(file).suffix in _KERAS_SUFFIXES
    if not path.exists():
        raise InputError(f"{path}: there is no such file")
    if calibration is not None and not is_keras:
        raise InputError(f"{path}: only a Keras model needs --calibration")
    network_only = network_only or not _has_detector(Path(directory))
    if not network_only:
        _check_features_are_current(Project.open(directory), path, workers)
    inputs, input_scale = None, 1 / STEPS_PER_DEVIATION
    if calibration is not None:
        inputs = _read_calibration(calibration)
        input_scale = float(np.abs(inputs).max()) / 127
    elif is_keras and not network_only:
        inputs = features(Project.open(directory), _CALIBRATION_EXAMPLES, workers).inputs
    network = _network(path, inputs, input_scale)
    choice = OwnModel(
        name=path.name,
        sha256=hashlib.sha256(network.model).hexdigest(),
        network_only=network_only,
        calibrated_on_noise=is_keras and inputs is None,
    )

    project = Project.create(directory)
    with project.locked():
        if network_only:
            write_file(choice.folder(project) / "model.tflite", network.model)
        else:
            model = _in_place_of(_around_own_network(project, workers), network, path)
            try:
                with working(f"Scoring {choice}", announce=True):
                    model = project.recipe.for_own_network.judged(model, workers)
            except CheckFailed as error:
                raise CheckFailed(f"{path}: {error}") from None
            model.evaluation.remarks.insert(0, f"This is {choice}, which arcforge did not train.")
            save_model(model, stages.origin_of(project), choice.folder(project))
        stages.retire_results(project)
        choice.choose(project)
    return choice


def use_trained_model(project: Project) -> None:
    """Undo `use_model`. The copy of the user's model stays."""
    with project.locked():
        if forget_own_model(project):
            stages.retire_results(project)
