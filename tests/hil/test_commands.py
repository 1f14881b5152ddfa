"""The bench's commands, against a simulated production board and QEMU."""

import csv
import re
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

import arcforge
from arcforge.bench import capturing, monitoring
from arcforge.bench.flashing import flash
from arcforge.cli.app import app
from arcforge.project import Project
from arcforge.recordings import read_manifests
from arcforge_hil import DeviceError, connect
from firmware.detectors import RATE, any_counts, assert_same_verdicts, load_current, load_then_arc
from hil.cable import Unplugged, cable

pytestmark = pytest.mark.xdist_group("firmware")

AMPERES_PER_COUNT = 100 / 2048


@pytest.fixture
def project(arc_firmware, tmp_path):
    """A project whose build is the tests' own."""
    folder = Project.create(tmp_path / "my project").root
    shutil.copytree(arc_firmware.folder / "build", folder / "build")
    return folder


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def test_captures_become_a_manifest_that_training_reads(project, start_board):
    counts = load_current(1)
    capture = ("capture", project, "--target", start_board(counts).port, "--seconds", 0.2)

    command(*capture, "--label", "normal", "--group", "=heater, large")
    command(*capture, "--label", "arc", "--group", "kettle")

    first, second = read_manifests(project / "captures/manifest.csv")
    assert [(first.label, first.group), (second.label, second.group)] == [
        ("normal", "=heater, large"),
        ("arc", "kettle"),
    ]
    assert ",=heater" not in (project / "captures/manifest.csv").read_text().replace('"', "")
    recording = first.load()
    assert recording.rate_hz == pytest.approx(RATE)
    np.testing.assert_allclose(recording.samples, counts[:10_000] * AMPERES_PER_COUNT)


def test_a_row_joins_a_users_manifest_in_its_own_columns(tmp_path, start_board):
    theirs = "\ufeffGroup,notes,Label,File\r\nold,née,arc,new.csv".encode()
    (tmp_path / "mine.csv").write_bytes(theirs)
    readings = any_counts(400, 3) // 16
    with start_board(readings, kind="classifier").connect() as device:
        capturing.capture(
            device,
            tmp_path / "new.csv",
            0.04,
            capturing.Row(tmp_path / "mine.csv", "a", "run 1"),
        )

    assert (tmp_path / "mine.csv").read_bytes() == (
        theirs.replace(b"File", b"File,channel") + "\r\nrun 1,,a,new.csv,Ia+Ib+Vä\r\n".encode()
    )
    recording = arcforge.load(tmp_path / "new.csv", ["Ia", "Ib", "Vä"])
    np.testing.assert_allclose(recording.samples, readings / 2048 * [100, 100, 400])


def test_the_waveform_before_a_trip_downloads_as_a_recording(project, start_board):
    counts = load_then_arc()
    board = start_board(counts).run(100)
    with pytest.raises(DeviceError, match="has not tripped"):
        command("capture", project, "--target", board.port, "--trip")

    said = command("capture", project, "--target", board.run(100).port, "--trip")

    assert "0.15 s, up to a trip (arc)" in said
    recording = arcforge.load(project / "captures/trip-001.csv")
    np.testing.assert_allclose(recording.samples, counts[:7500] * AMPERES_PER_COUNT)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--label", "arc"], "needs --label and --group"),
        (["--label", "arc", "--group", "g", "--seconds", "nan"], "a capture lasts"),
        (["--trip", "--out", "mine.csv"], "exists already"),
        (["--label", "arc", "--group", "g", "--manifest", "mine.csv"], "names the column group"),
    ],
)
def test_a_bad_capture_is_refused_before_anything_is_written(
    project, start_board, monkeypatch, options, message
):
    monkeypatch.chdir(project)
    (project / "mine.csv").write_text("file;label\n")

    with pytest.raises(arcforge.InputError, match=message):
        command("capture", "--target", start_board(load_current(0.1)).port, *options)
    assert (project / "mine.csv").read_text() == "file;label\n"
    assert not (project / "captures").exists()


def test_an_unplugged_capture_keeps_what_had_arrived(project, start_board):
    counts, replies = load_current(1), []

    def unplug_soon(data):
        replies.append(data)
        if sum(map(len, replies)) > 10_000:
            raise Unplugged
        return data

    with (
        open(start_board(counts).port, "r+b", 0) as line,  # noqa: PTH123
        cable(line, "socket", up=unplug_soon) as target,
        pytest.raises(DeviceError, match=r"(?s)unplugged.*The first .* s are in"),
    ):
        command("capture", project, "--target", target, "--label", "normal", "--group", "g")

    kept = arcforge.load(project / "captures/capture-001.csv").samples
    np.testing.assert_allclose(kept, counts[: len(kept)] * AMPERES_PER_COUNT)
    assert not (project / "captures/manifest.csv").exists()


def test_a_capture_that_falls_behind_fails_instead_of_leaving_a_gap(start_board):
    board = start_board(load_current(0.2))
    with board.connect() as device:
        before = device.status()
        board.run(200)
        device.status = lambda: before
        with pytest.raises(DeviceError, match="does not hold those samples"):
            device.capture(1000)


def test_the_monitor_logs_verdicts_a_trip_a_reset_and_what_it_missed(start_board, tmp_path):
    counts = np.concatenate([load_then_arc(), load_current(4)])
    board = start_board(counts)
    steps = [("run", 200), ("run", 3000), ("hang", 1), ("run", 30)]
    said = []

    with board.connect() as device:
        monitoring.monitor(
            device, lambda: steps and board.do(*steps.pop(0)), said.append, tmp_path / "log.csv"
        )

    with (tmp_path / "log.csv").open() as file:
        rows = list(csv.DictReader(file))
    verdicts = [row for row in rows if row["event"] == "verdict"]
    assert [int(row["score arc"]) for row in verdicts[:20]] == board.firmware.host.run(counts).scores[
        :20, 1
    ].tolist()
    assert len(verdicts) == 20 + 256 + 3
    notices = [row["event"] for row in rows if row["event"] != "verdict"]
    assert notices == [
        "protecting",
        "tripped: arc",
        "missed 44 verdicts",
        "reset",
        "tripped: arc",
        "also: watchdog",
    ]
    assert rows[[row["event"] for row in rows].index("tripped: arc") - 1]["board_time_s"] == "0.1500"
    assert any("arc, at 0.110 s" in line for line in said)


def test_the_monitor_reports_a_fault_that_stops_the_verdicts(project, start_board):
    board = start_board(load_current(0.2)).run(500).do("sampling_stopped").run(20)

    said = command("monitor", project, "--target", board.port, "--seconds", 0)

    assert "tripped: sampling_stopped" in said
    assert "1 self-tests passed" in said


def test_the_monitor_names_the_image_that_it_needs(project):
    with pytest.raises(DeviceError, match="needs the production image"):
        command("monitor", project, "--target", "host")


def test_exported_files_hold_the_waveform_and_the_trip_to_expect(project, tmp_path):
    counts = load_then_arc()
    np.save(tmp_path / "=my arc.npy", counts * AMPERES_PER_COUNT)
    export = ("export", project, tmp_path / "=my arc.npy", "--rate", RATE, "--out", tmp_path / "out")

    command(*export)

    with (tmp_path / "out/waveforms.csv").open() as file:
        (row,) = csv.DictReader(file)
    assert (row["title"], float(row["trip_time_s"])) == ("'=my arc.npy", 0.15)
    sound, rate_hz = soundfile.read(tmp_path / f"out/{row['name']}.wav")
    assert rate_hz == RATE
    np.testing.assert_array_equal(sound * 2048, counts)
    volts = arcforge.load(tmp_path / f"out/{row['name']}.csv").samples
    np.testing.assert_allclose(volts, 1.65 + counts * 3.3 / 4096, atol=1e-6)
    with pytest.raises(arcforge.InputError, match="not empty"):
        command(*export)


def test_the_standards_own_tests_export(project, tmp_path):
    command("export", project, "--rows", "Parallel arc, 75 A", "--out", tmp_path / "out")

    (sound,) = (tmp_path / "out").glob("*.wav")
    assert np.abs(soundfile.read(sound)[0]).max() * 100 > 50
    with pytest.raises(arcforge.InputError, match="no row's title contains 'kettle'"):
        command("export", project, "--rows", "kettle", "--out", tmp_path / "other")


def test_emulate_serves_one_client_after_another_until_it_is_stopped(project, arc_firmware):
    counts = load_then_arc(0.01, 0.02)
    emulate = [sys.executable, "-m", "arcforge", "emulate", project, "--port"]
    with subprocess.Popen([*emulate, "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            url, port = re.search(r"(socket://127.0.0.1:(\d+))", server.stdout.readline()).groups()
            for _ in range(2):
                with connect(arc_firmware.device_json, url, timeout_s=60) as device:
                    assert_same_verdicts(device.run(counts), arc_firmware.host.run(counts))
            with pytest.raises(DeviceError, match=f"cannot listen on 127.0.0.1:{port}"):
                command("emulate", project, "--port", port)
        finally:
            server.send_signal(signal.SIGTERM)
    assert server.returncode == 0


def test_flash_uploads_the_production_image_unless_told_otherwise(arc_firmware, openocd):
    flash(arc_firmware.device_json)
    assert openocd.read_bytes() == (arc_firmware.project / "images/production.elf").read_bytes()
    flash(arc_firmware.device_json, "hil")
    assert openocd.read_bytes() == (arc_firmware.project / "images/hil.elf").read_bytes()
    with pytest.raises(DeviceError, match=r"(?s)is the jlink probe plugged in.*No J-Link"):
        flash(arc_firmware.device_json, probe="jlink")
    with pytest.raises(arcforge.InputError, match="not one of OpenOCD's interfaces"):
        flash(arc_firmware.device_json, probe="x; shutdown")
