"""A classifier of whole records from a manifest to QEMU, and `detect` on files of other shapes."""

import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from arcforge import pipeline
from arcforge.errors import InputError
from arcforge.project import Project
from classifier import feeders

pytestmark = pytest.mark.xdist_group("classifier")


@pytest.fixture(scope="module")
def summary(tmp_path_factory):
    root = tmp_path_factory.mktemp("classifier")
    manifest = feeders.write_manifest(root / "data", feeders.faults(10))
    settings = Project.create(root, "incipient-cable", [manifest]).root / "arcforge.toml"
    text = settings.read_bytes().replace(b'network = "monitor"', b'network = "published"')
    settings.write_bytes(text.replace(b"folds = 5", b"folds = 3").replace(b"steps = 600", b"steps = 200"))
    return pipeline.run(root, workers=1)


@pytest.fixture
def project(summary):
    return Project.open(summary.report.parents[1])


def new_record(label, **options):
    return feeders.record(np.random.default_rng(99), feeders.CYCLES_BY_CLASS[label], **options)


def test_run_scores_by_group_and_matches_qemu(summary):
    (score,) = summary.evaluation.scores
    assert summary.passed
    assert (score.basis, np.sum(score.confusion), len(score.fold_accuracies)) == ("measured", 30, 3)
    assert score.balanced_accuracy >= 0.9
    assert "three &#34;cycles&#34; */ ü" in summary.report.read_text(encoding="utf-8")


def test_detect_labels_new_records_alike_on_the_host_and_in_qemu(project, tmp_path):
    labels = list(feeders.CYCLES_BY_CLASS)
    files = [str(feeders.write_capture(tmp_path / f"{n}.csv", new_record(x))) for n, x in enumerate(labels)]
    command = [sys.executable, "-m", "arcforge", "detect", project.root, *files, "--target", "qemu", "--json"]
    results = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert [(result["file"], result["label"]) for result in results] == list(zip(files, labels, strict=True))
    assert np.shape([result["scores"] for result in results]) == (3, 1, 3)
    assert results == [detection.as_json() for detection in pipeline.detect(project, files)]


def test_order_case_names_and_scale_of_channels_give_the_same_scores(project, tmp_path):
    samples = new_record("brief")

    def scores(samples, channels, **options):
        path = feeders.write_capture(tmp_path / "a.csv", samples, channels)
        return pipeline.detect(project, [path], **options)[0].scores.tolist()

    expected = scores(samples, feeders.CHANNELS)
    assert scores(samples[:, [3, 2, 0, 1, 0]], ["IN", "i_l3", "i_l1", "i_l2", "spare"]) == expected
    assert scores(samples[:, ::-1] / 8, ["w", "x", "y", "z"], channel="z+y+x+w", scale=8) == expected


@pytest.mark.parametrize("label", feeders.CYCLES_BY_CLASS)
def test_a_long_file_at_another_rate_is_labelled_where_its_event_is(project, tmp_path, label):
    # Records cut from the file's start would meet in the middle of this event.
    samples = new_record(label, onset=35.8, frames=5000, rate_hz=5000)
    (result,) = pipeline.detect(project, [feeders.write_capture(tmp_path / "a.csv", samples, rate_hz=5000)])
    assert result.label == label
    assert len(result.scores) == len(result.labels) == 4
    assert result.starts_s[result.record] == pytest.approx(35.8 / 60 - 0.05, abs=1 / 60)


def test_explain_gives_each_records_time_and_scores(project, tmp_path):
    path = feeders.write_capture(tmp_path / "a.csv", new_record("brief", onset=35.8, frames=3000))
    (result,) = pipeline.detect(project, [path], explain=tmp_path)
    _, *rows = csv.reader((tmp_path / "a.csv.explained.csv").read_text("utf-8-sig").splitlines())
    assert [float(row[0]) for row in rows] == pytest.approx(result.starts_s, abs=1e-6)
    assert [(row[2], list(map(int, row[3:]))) for row in rows] == list(
        zip(result.labels, result.scores.tolist(), strict=True)
    )
    assert (tmp_path / "a.csv.explained.png").read_bytes().startswith(b"\x89PNG")


def test_a_short_file_is_continued_with_a_warning_or_refused(project, tmp_path, caplog):
    path = feeders.write_capture(tmp_path / "a.csv", new_record("lasting", frames=450))
    assert pipeline.detect(project, [path])[0].label == "lasting"
    assert "fills 75% of a record" in caplog.text
    with pytest.raises(InputError, match=r"a\.csv: it is 33% as long as a record"):
        pipeline.detect(project, [feeders.write_capture(path, new_record("lasting", frames=200))])


def test_a_wrong_scale_or_mains_is_pointed_out(project, tmp_path, caplog):
    path = feeders.write_capture(tmp_path / "a.csv", new_record("brief"))
    pipeline.detect(project, [path], scale=100)
    assert "beyond record.full_scale" in caplog.text
    with pytest.raises(InputError, match="the project is for 60 Hz"):
        pipeline.detect(project, [path], rate=2500)


def test_a_file_needs_a_scale_if_the_training_recordings_did(project, tmp_path):
    path = feeders.write_capture(tmp_path / "a.csv", new_record("brief") / 10)
    copy = Project.open(shutil.copytree(project.root, tmp_path / "copy"))
    (manifest,) = copy.paths(copy.settings.data.manifests)
    manifest.write_text(f"file,label,group,scale\n{path},brief,a,10\n")
    with pytest.raises(InputError, match="with a scale, such as 10"):
        pipeline.detect(copy, [path])
    manifest.unlink()
    assert pipeline.detect(copy, [path])[0].label


def test_a_users_own_model_gets_no_score_on_recordings_that_it_may_have_seen(project, tmp_path):
    copy = Project.open(shutil.copytree(project.root, tmp_path / "copy"))
    examples = pipeline.features(copy, workers=1)
    assert np.bincount(examples.labels).tolist() == [10, 10, 10]
    pipeline.use_model(copy.root, copy.build / "model/model.tflite")
    evaluation = pipeline.train(copy).evaluation
    assert not evaluation.scores and "may have been trained on" in evaluation.remarks[-1]
