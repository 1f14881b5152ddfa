"""What keeps a detector from passing `run`, from being verified and from being flashed."""

import re
import shutil
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from arcforge import CheckFailed, InputError, pipeline
from arcforge.cli.app import app
from arcforge.evaluation.verification import Failure, RowResult
from arcforge.evaluation.verify import Panel
from arcforge.pipeline import stages
from arcforge.project import Project
from arcforge.training.trained import load_model, save_model
from pipeline.test_commands import with_settings
from report.awkward import awkward_classifier  # noqa: F401

FAILURE = Failure(title="tripped", start_s=0, end_s=1, amperes=[0, 1], arc_s=None, trip_s=0.5)


def command(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def refusal(project, openocd):
    openocd.unlink(missing_ok=True)
    with pytest.raises(CheckFailed, match="--allow-unverified") as raised:
        command("flash", project.root)
    assert not openocd.exists()
    return str(raised.value)


@pytest.fixture(autouse=True)
def no_pictures(monkeypatch):
    monkeypatch.setattr("arcforge.reports.page.render_report", lambda *_: "")


@pytest.fixture
def verify(monkeypatch):
    """With one row in place of the standard's, whose trials fail from a given one on."""

    def run(project, trials, failing_from=99):
        fields = {"group": "g", "name": "n", "measure": "no trip", "amps": 1, "limit": None, "measured": []}
        row = RowResult(**fields, trials=trials, failures=[FAILURE] * (trials - failing_from))
        monkeypatch.setattr(Panel, "run_rows", lambda *_: [[row]])
        return pipeline.verify(project, trials=trials, soak_hours=0)

    return run


def test_flash_takes_a_production_image_only_after_a_pass(project_copy, openocd, verify):
    root, images = project_copy.root, project_copy.build / "firmware/images"
    assert "not verified" in refusal(project_copy, openocd)
    command("flash", root, "--image", "hil")
    assert openocd.read_bytes() == (images / "hil.elf").read_bytes()
    assert "must not guard a circuit" in command("flash", root, "--allow-unverified").stdout
    assert openocd.read_bytes() == (images / "production.elf").read_bytes()

    verify(project_copy, 2)
    assert "set board.trip_output" in refusal(project_copy, openocd)
    with_settings(project_copy, '[board]\ntrip_output = "release"\n')
    assert re.search("only 2 of the 20 trials .* 0 of the 180 households", refusal(project_copy, openocd))
    project = with_settings(project_copy, "[verify]\ntrials = 2\nsoak_hours = 0\n")
    verify(project, 1)
    assert "must not" not in command("flash", root).stdout and openocd.exists()
    assert "budget.ram_bytes" in refusal(with_settings(project_copy, "[budget]\nram_bytes = 9\n"), openocd)


def test_a_failure_stands_against_a_shorter_run_that_leaves_it_out(project_copy, openocd, verify):
    assert not verify(project_copy, 5, failing_from=4).passed
    assert verify(project_copy, 2, failing_from=4).passed
    assert "`arcforge verify` failed: 0 of 1" in refusal(project_copy, openocd)
    result = command("run", project_copy.root)
    assert result.exit_code == 1 and "FAILED  0 of 1" in result.stdout


def test_a_classifier_needs_no_verify_but_a_current_model(awkward_classifier, openocd, tmp_path):  # noqa: F811
    project = Project.open(shutil.copytree(awkward_classifier.root, tmp_path / "project"))
    command("flash", project.root)
    assert openocd.exists()

    model, origin = load_model(project.build / "model")
    older = stages.recordings_fingerprint(stages.entries_of(project, project.settings.data.manifests)[:-1])
    save_model(model, origin | {"recordings": older}, project.build / "model")
    assert "changed since training" in refusal(project, openocd)


def test_a_detector_that_trips_on_its_healthy_example_fails(project_copy, openocd):
    model, origin = load_model(project_copy.build / "model")
    assert len(model.healthy_examples) >= 2
    examples = model.examples | {model.healthy_examples[0]: model.known_input}
    save_model(replace(model, examples=examples), origin, project_copy.build / "model")
    result = command("run", project_copy.root)
    assert result.exit_code == 1 and f"own example {model.healthy_examples[0]!r}" in result.stdout
    assert "trips on its own example" in refusal(project_copy, openocd)


def test_a_delay_that_the_firmware_cannot_meet_is_neither_passed_nor_verified(project_copy):
    # The same model, as if it had been trained with this setting.
    model, origin = load_model(project_copy.build / "model")
    project = with_settings(project_copy, "[trip]\nprocessing_ms = 1\n")
    save_model(model, origin | stages.origin_of(project), project.build / "model")
    result = command("run", project.root)
    assert result.exit_code == 1 and "over the 1 of trip.processing_ms" in result.stdout
    for stage in (pipeline.verify, pipeline.build):
        with pytest.raises(CheckFailed, match=r"trip\.processing_ms"):
            stage(project)
    assert not (project.build / "verify.xml").exists()


def test_export_never_goes_by_the_images_of_an_earlier_model(project_copy, tmp_path):
    export = ("export", project_copy.root, "--rows", "under load, 32 A", "--out", tmp_path / "out")
    with_settings(project_copy, "[sensor]\nrate_hz = 25000\n")
    with pytest.raises(InputError, match=r"sensor\.rate_hz.* changed since training"):
        command(*export)


def test_a_new_training_retires_the_report_and_the_features_given_out(project_copy, monkeypatch, tmp_path):
    model = pipeline.trained_model(project_copy)
    scaling = replace(model.detector.scaling, offsets=tuple(n + 1 for n in model.detector.scaling.offsets))
    retrained = replace(model, detector=replace(model.detector, scaling=scaling))
    recipe = type(project_copy.recipe)
    monkeypatch.setattr(recipe, "train", lambda *_: retrained)
    monkeypatch.setattr(recipe, "examples", lambda *_: None)
    monkeypatch.setattr(recipe, "judged", lambda _, model, workers: model)
    (tmp_path / "mine.tflite").write_bytes(model.tflite)

    pipeline.features(project_copy)
    shutil.rmtree(project_copy.build / "model")
    pipeline.train(project_copy)
    assert not (project_copy.build / "report.html").exists() and not project_copy.device_json.exists()
    with pytest.raises(InputError, match="run `arcforge features` again"):
        pipeline.use_model(project_copy.root, tmp_path / "mine.tflite")
    pipeline.features(project_copy)
    assert pipeline.use_model(project_copy.root, tmp_path / "mine.tflite").name == "mine.tflite"
