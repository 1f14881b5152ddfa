"""The recipe without recordings: from the simulated feeder to QEMU, and `detect` through the trigger."""

import shutil

import numpy as np
import pytest

from arcforge import pipeline
from arcforge.datasets.splits import Split
from arcforge.errors import InputError
from arcforge.project import Project
from arcforge.simulation import feeder
from arcforge.simulation.feeder.recordings import current
from arcforge.training.networks.records import published_network
from arcforge_codegen.host import HostDetector
from arcforge_codegen.library import generate_library
from classifier import feeders

pytestmark = pytest.mark.xdist_group("feeder")


def small_project(root, settings):
    (root / "arcforge.toml").write_text(f'recipe = "incipient-cable"\n{settings}')
    return Project.open(root)


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    project = small_project(
        tmp_path_factory.mktemp("tuned"), 'simulation = { recordings = 900, network = "tuned" }'
    )
    pipeline.train(project, workers=1)
    return project


def test_the_default_is_a_monitor_of_the_papers_record_and_its_network_is_a_setting(tmp_path):
    settings = Project.create(tmp_path, "incipient-cable").settings
    assert Project.open(tmp_path).settings == settings
    assert (settings.simulation.network, settings.record.rate_hz) == ("monitor", 10_000)
    weights = [tuple(each.shape) for each in published_network(42, 1, 6).parameters() if each.ndim > 1]
    assert weights == [(18, 1, 3), (14, 18, 6), (6, 42)]


def test_the_papers_network_goes_through_to_qemu(tmp_path):
    project = small_project(tmp_path, 'simulation = { recordings = 600, network = "published" }')
    summary = pipeline.run(tmp_path, workers=1)
    assert summary.passed
    assert len(pipeline.trained_model(project).detector.front_end.feature_names) == 42
    clean, _ = summary.evaluation.scores
    assert (clean.basis, np.sum(clean.confusion)) == ("simulated", 150)
    assert clean.accuracy > 0.6
    assert pipeline.simulate(project)[0].is_file()


@pytest.mark.parametrize(("frames", "onset"), [(1280, 330), (9000, 6500), (2000, 1000)])
def test_detect_finds_the_event_in_a_file_of_any_length(tuned, tmp_path, frames, onset):
    files = []
    for label in range(6):
        amps = current(np.random.default_rng([7, label, 7]), label, frames, onset)
        files.append(feeders.write_capture(tmp_path / f"{label}.csv", amps, ["probe"], 10_000))
    results = pipeline.detect(tuned, files)
    assert sum(result.label == name for result, name in zip(results, feeder.CLASSES, strict=True)) >= 5
    fault = results[feeder.SUB_CYCLE]
    assert [label != "normal" for label in fault.labels].count(True) == 1
    assert 0 <= (onset + 946) / 10_000 - fault.starts_s[fault.record] < 0.13
    assert "ends in the window from" in fault.summary()


def test_the_split_is_the_papers_with_a_tenth_of_training_set_aside():
    split, labels = Split.of_feeders(16_800), np.arange(16_800) % 6
    parts = np.array([split.train, split.validation, split.test])
    assert (parts.sum(axis=0) == 1).all()
    assert [set(np.bincount(labels[part])) for part in parts] == [{1890}, {210}, {700}]


def test_a_record_that_the_simulator_cannot_give_is_refused(tmp_path):
    with pytest.raises(
        InputError, match=r"arcforge\.toml: .*simulated feeder, whose record.rate_hz is 10000"
    ):
        pipeline.train(small_project(tmp_path, 'record.rate_hz = 4000\nsimulation.network = "tuned"'))


def test_the_trained_file_scores_the_same_as_a_users_own_on_streams_that_its_examples_lack(tuned, tmp_path):
    project = Project.open(shutil.copytree(tuned.root, tmp_path / "copy"))
    trained, examples = pipeline.trained_model(project), pipeline.features(project, workers=1)
    assert examples.inputs.shape[1:] == trained.input_shape and examples.groups.max() < 0.75 * 900
    steps = (32 * examples.inputs).astype(np.int8).reshape(len(examples.labels), 1, -1)
    scores = HostDetector(generate_library(trained.detector, trained.tflite)).score(steps)
    assert np.mean(scores.argmax(axis=1) == examples.labels) > 0.8

    pipeline.use_model(project.root, project.build / "model/model.tflite", workers=1)
    own = pipeline.trained_model(project)
    assert own.onnx is None and own.detector == trained.detector
    assert [s.confusion for s in own.evaluation.scores] == [s.confusion for s in trained.evaluation.scores]
