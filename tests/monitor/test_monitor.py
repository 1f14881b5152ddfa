"""A monitor of seven channels at 10 kHz, from the reference weights to QEMU and a simulated board."""

import csv
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import arcforge
from arcforge import InputError, pipeline
from arcforge.bench import monitoring
from arcforge.bench.events import capture_event
from arcforge.evaluation.hil import adverse_streams
from arcforge.project import Project
from arcforge.recipes.incipient_cable import pretraining
from arcforge.recordings import read_manifests
from arcforge.training.events import EventWeights
from arcforge_codegen.library import generate_library
from arcforge_hil import Cause, DeviceError
from classifier.feeders import write_capture
from firmware.simulated_board import compile_production, power_on
from monitor.waves import CHANNELS, Feeder

pytestmark = pytest.mark.xdist_group("monitor")

SUB, MULTI, PERMANENT = "sub-cycle-incipient", "multi-cycle-incipient", "constant-impedance"


def project_with(root, settings):
    (root / "arcforge.toml").write_text(f'recipe = "incipient-cable"\n{settings}')
    return Project.open(root)


@pytest.fixture(scope="module")
def summary(tmp_path_factory):
    settings = f'record.channels = {list(CHANNELS)}\nsimulation.recordings = 400\nboard.alarm_pin = "PB7"'
    return pipeline.run(project_with(tmp_path_factory.mktemp("monitor"), settings).root, workers=1)


@pytest.fixture(scope="module")
def project(summary):
    return Project.open(summary.report.parents[1])


@pytest.fixture
def detect(project, tmp_path):
    def run(samples, **options):
        return pipeline.detect(
            project, [write_capture(tmp_path / "a.csv", samples, CHANNELS, 10_000)], **options
        )[0]

    return run


def busy_feeder():
    feeder = Feeder(190).load_step(40, 1.4)
    faults = [(SUB, 5, 1, 0.25), (MULTI, 63, 0, 2.25), (SUB, 90, 1, 0.25), (PERMANENT, 121, 2, 30.25)]
    return feeder, [(feeder.fault(*fault) / 60, label, "ABC"[fault[1]]) for label, *fault in faults]


def test_it_keeps_up_on_the_f405_and_matches_qemu(summary):
    assert summary.passed
    assert summary.profile.estimated_load < 0.5
    assert summary.evaluation.scores[0].accuracy > 0.85


def test_each_event_is_listed_once_and_a_permanent_fault_gives_the_label(detect, tmp_path):
    feeder, expected = busy_feeder()
    result = detect(feeder.samples, explain=tmp_path).as_json()
    found = [(event["start_s"], event["label"], event["phase"]) for event in result["events"]]
    assert found == [(pytest.approx(start_s, abs=0.001), *rest) for start_s, *rest in expected]
    assert result["label"] == result["labels"][result["record"]] == PERMANENT
    assert all(event["confidence"] > 0.5 and not event["unfamiliar"] for event in result["events"])
    assert len(list(tmp_path.glob("a.csv.explained.event-*.png"))) == 4
    rows = list(csv.DictReader((tmp_path / "a.csv.explained.csv").read_text("utf-8-sig").splitlines()))
    assert [row["label"] for row in rows] == result["labels"]


def test_a_healthy_or_dead_feeder_gives_no_event(detect):
    noise = np.random.default_rng(0).normal(0, 1, (40_000, 7)) * [10, 10, 10, 10, 100, 100, 100]
    for samples in (Feeder(90).load_step(20, 0.5).load_step(60, 2).samples, np.zeros((4000, 7)), noise):
        result = detect(samples)
        assert (result.label, result.events) == ("normal", {})


@pytest.mark.parametrize("start", [0, 4.25])
def test_a_lasting_shift_of_the_voltages_is_one_permanent_fault_even_from_before_the_file(detect, start):
    (event,) = detect(Feeder(60).earth_fault(start, 0).samples).events.values()
    assert (event.label, event.phase) == (PERMANENT, "A")


def test_a_signal_that_no_feeder_gives_is_unfamiliar(detect):
    feeder = Feeder(25)
    feeder.amps += (900 * (feeder.time * 5.3 % 1 - 0.5) * (abs(feeder.time - 9) < 4))[:, None]
    (event,) = detect(feeder.samples).events.values()
    assert event.unfamiliar and event.confidence < 0.5


def test_a_file_too_short_to_judge_is_refused(detect):
    with pytest.raises(InputError, match=r"a\.csv: it holds 2\.0 cycles"):
        detect(Feeder(2).samples)


def test_the_trained_file_scores_the_same_as_a_users_own(project, summary, tmp_path):
    copy = Project.open(shutil.copytree(project.root, tmp_path / "copy"))
    assert pipeline.features(copy, workers=1).inputs.shape[1:] == pipeline.trained_model(copy).input_shape
    pipeline.use_model(copy.root, copy.build / "model/model.tflite", workers=1)
    assert (
        pipeline.trained_model(copy).evaluation.scores[0].confusion == summary.evaluation.scores[0].confusion
    )


@pytest.fixture(scope="module")
def firmware(project, tmp_path_factory):
    model = pipeline.trained_model(project)
    built = SimpleNamespace(
        folder=tmp_path_factory.mktemp("sanitized"),
        project=project.build / "firmware",
        device_json=project.device_json,
        library=generate_library(model.detector, model.tflite),
        settings=project.settings.board,
    )
    compile_production(built)
    return built


def test_a_board_reports_counts_and_alarms_and_gives_its_last_record(firmware, tmp_path):
    detector, feeder, lines = firmware.library.detector, Feeder(150), []
    starts = [feeder.fault(cycle, phase, 0.25) for cycle, phase in ((10, 1), (40, 2), (70, 1), (100, 1))]
    with (
        power_on(firmware, detector.adc.counts(feeder.samples), tmp_path) as board,
        board.connect() as device,
    ):
        with pytest.raises(DeviceError, match="no event since its reset"):
            capture_event(device, detector, tmp_path / "last.cfg")
        board.run(1600)
        assert (device.events().incipient, board.changes("alarm")) == ((0, 0, 2, 1), [])
        board.run(500)
        monitoring.monitor(device, lambda: False, lines.append, detector=detector)
        event = capture_event(device, detector, tmp_path / "last.cfg")
        board.do("button").run(50).do("button", 0)
        assert [level for _, level in board.changes("alarm")] == [1, 0]
        assert device.status().cause == Cause.NONE and device.events().total == 4

    assert sum(f"s: {SUB}" in line for line in lines) == 4
    assert "3 on phase B, 1 on phase C" in lines[-2] and "ALARM: repeated incipient faults" in lines[-1]
    assert event.start_s == pytest.approx(starts[-1] / 60, abs=0.001)
    # What a shift by one point would give.
    for name, tolerance in (("Ib", 15), ("Vc", 700)):
        saved = arcforge.load(tmp_path / "last.cfg", name)
        times = 60 * (event.start_s + np.arange(len(saved.samples)) / saved.rate_hz) - 3
        true = np.interp(times, feeder.time, feeder.samples[:, CHANNELS.index(name)])
        assert np.abs(saved.samples - true).mean() < tolerance


def test_no_input_upsets_the_sanitizers_and_a_permanent_fault_raises_the_alarm(firmware, tmp_path):
    detector = firmware.library.detector
    fault = detector.adc.counts(Feeder(24).earth_fault(4.25, 0).samples)
    counts = np.concatenate([fault, *(each[:2500] for each in adverse_streams(detector).values())])
    with power_on(firmware, counts, tmp_path) as board, board.connect() as device:
        board.run(400)
        assert device.events().alarms == {"a permanent fault"}
        board.run(len(counts) // 10)
        assert device.events().total > 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('record.channels = ["a", "b", "c", "d"]', "at most 3 of the kind current, not a, b, c, d"),
        ("record.rate_hz = 1000", "record.rate_hz of 1,920 or more"),
        ('record.kinds = { Ix = "voltage" }', "kinds names Ix, which channels does not list"),
        ('record.meanings = { normal = "fine" }', "record.meanings.normal: should be"),
    ],
)
def test_settings_that_no_monitor_fits_are_named(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        project_with(tmp_path, settings)


def test_an_earlier_model_keeps_its_network_if_the_file_does_not_name_one(request, tmp_path):
    root = shutil.copytree(
        request.config.rootpath / "tests/released/classifier-on-recordings", tmp_path / "p"
    )
    text = (root / "arcforge.toml").read_text()
    (root / "arcforge.toml").write_text(text.replace('network = "published"', ""))
    assert not pipeline.trained_model(Project.open(root)).detector.severities


def test_pretraining_resumes_to_the_same_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(pretraining, "_MONITORS", {pretraining._PAPER: 1.0})
    monkeypatch.setattr(pretraining, "_ROUNDS", 2)
    whole, halted = tmp_path / "whole.npz", tmp_path / "halted.npz"
    assert list(pretraining.pretrain(whole, 12, workers=1)) == [0.5, 1]
    next(pretraining.pretrain(halted, 12, workers=1))
    with pytest.raises(InputError, match="--circuits 12"):
        next(pretraining.pretrain(halted, 13))
    assert list(pretraining.pretrain(halted, 12, workers=1)) == [1]
    assert halted.read_bytes() == whole.read_bytes()
    assert [each["start"] for each in EventWeights.load(whole).provenance] == ["none", "reference"]


def test_half_of_the_field_records_adapt_it_to_the_other_half(real_data, tmp_path):
    manifest = real_data / "field-faults" / "manifest.csv"
    settings = f"data = {{ manifests = ['{manifest}'], folds = 2 }}\n"
    settings += "simulation.recordings = 1200\ntraining.steps = 200"
    training = project_with(tmp_path, settings).recipe.monitor_training(read_manifests(manifest), 1)
    (score,) = training.cross_validated().scores
    assert score.accuracy >= 0.85 and score.recalls["permanent-fault"] >= 0.9
    assert score.accuracy == pytest.approx(score.float_accuracy, abs=0.03)
