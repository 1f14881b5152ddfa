"""The Device on the host build and in QEMU."""

import os
import select
import signal
import subprocess
import sys
import zlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from serial.tools.list_ports_common import ListPortInfo

from arcforge_hil import Build, DeviceError, connect, ports
from firmware.detectors import RATE, any_counts, assert_same_verdicts, load_then_arc

pytestmark = pytest.mark.xdist_group("firmware")

BOTH_TARGETS = pytest.mark.parametrize("target", ["host", "qemu"])
BYTES_A_SECOND = 921_600 / 10


@BOTH_TARGETS
def test_each_run_equals_the_hosts_from_a_fresh_state(arc_firmware, target):
    with connect(arc_firmware.device_json, target) as device:
        for counts in (load_then_arc(), any_counts(2600, 1)[:, 0], load_then_arc()):
            assert_same_verdicts(device.run(counts), arc_firmware.host.run(counts))
        assert device.run(counts[:499]).features.shape == (0, len(device.build.features))


@BOTH_TARGETS
def test_a_classifier_with_three_channels_and_long_replies(classifier_firmware, target):
    counts = any_counts(5200, 3)
    with connect(classifier_firmware.device_json, target) as device:
        assert_same_verdicts(device.run(counts), classifier_firmware.host.run(counts))


def test_feeding_in_pieces_equals_one_run(arc_firmware):
    counts = load_then_arc()
    with connect(arc_firmware.device_json, "host") as device:
        pieces = [device.feed(piece) for piece in np.split(counts, [0, 1, 499, 500, 1777, 1778, 6000])]
    joined = {name: np.concatenate([vars(piece)[name] for piece in pieces]) for name in vars(pieces[0])}
    assert_same_verdicts(SimpleNamespace(**joined), arc_firmware.host.run(counts))


def test_sequence_numbers_wrap(arc_firmware):
    counts = load_then_arc()
    with connect(arc_firmware.device_json, "host") as device:
        device.link._sequence = 2**16 - 30
        assert_same_verdicts(device.run(counts), arc_firmware.host.run(counts))


@pytest.mark.parametrize("counts", [np.zeros(500), np.zeros((500, 2), np.int16)], ids=["floats", "channels"])
def test_anything_but_counts_is_refused(arc_firmware, counts):
    with (
        connect(arc_firmware.device_json, "host") as device,
        pytest.raises(ValueError, match="expected int16"),
    ):
        device.run(counts)


@pytest.mark.parametrize(
    "counts",
    [np.tile(np.int16([-2048, 2047]), RATE // 2), load_then_arc(0.5, 0.5)],
    ids=["the worst 12-bit input", "an arc"],
)
def test_50_ks_a_second_fit_into_921600_baud_each_way(arc_firmware, start_board, counts):
    def bytes_of(device, action):
        link, port = device.link, device.link.port
        # A retry on a busy computer is no part of what the protocol needs.
        link._patience_s = link._least_patience_s = 60
        device.handshake()
        before = np.array([port.bytes_sent, port.bytes_received])
        action(device)
        return np.array([port.bytes_sent, port.bytes_received]) - before

    with connect(arc_firmware.device_json, "host") as device:
        injecting = bytes_of(device, lambda device: device.run(counts))
    with start_board(counts).connect() as device:
        capturing = bytes_of(device, lambda device: device.capture(RATE))

    print("bytes a second, out and back:", injecting, capturing)
    assert max(*injecting, *capturing) < BYTES_A_SECOND


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_qemu_does_not_outlive_a_parent_that_is_killed(arc_firmware):
    script = """
import sys, pathlib, arcforge_hil
with arcforge_hil.serve_qemu(arcforge_hil.Build.read(pathlib.Path(sys.argv[1]))) as qemu:
    with arcforge_hil.connect(pathlib.Path(sys.argv[1]), qemu.url, timeout_s=60):
        print(qemu._process.pid, flush=True)
        input()
"""
    command = [sys.executable, "-c", script, arc_firmware.device_json]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        guardian = int(parent.stdout.readline())
        children = subprocess.check_output(["pgrep", "-P", str(guardian)])
        (qemu,) = map(int, children.split())
        assert "qemu" in Path(f"/proc/{qemu}/comm").read_text()
        handle = os.pidfd_open(qemu)

        parent.send_signal(signal.SIGKILL)

        assert select.select([handle], [], [], 60)[0]
        os.close(handle)


def test_a_missing_qemu_says_how_to_install_it(arc_firmware, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with (
        pytest.raises(DeviceError, match="apt-get install qemu-system-arm"),
        connect(arc_firmware.device_json, "qemu"),
    ):
        pass


@BOTH_TARGETS
def test_an_image_that_cannot_run_is_an_error(arc_firmware, tmp_path, target):
    arc_firmware.describe(tmp_path / "device.json", image_checksums={target: zlib.crc32(b"\xff" * 64)})
    image = Build.read(tmp_path / "device.json").images[target]
    image.parent.mkdir(parents=True)
    image.write_bytes(b"\xff" * 64)
    with (
        pytest.raises(DeviceError, match="cannot run on this computer" if target == "host" else "QEMU"),
        connect(tmp_path / "device.json", target),
    ):
        pass


@pytest.mark.parametrize("text", [None, "", "[]", '{"version": 2}', '{"version": 1}'])
def test_a_bad_device_json_says_to_build(tmp_path, text):
    if text is not None:
        (tmp_path / "device.json").write_text(text)
    with pytest.raises(DeviceError, match=r"device\.json.*run `arcforge build`"):
        Build.read(tmp_path / "device.json")


def test_discovery_takes_the_only_known_bridge_and_never_guesses(monkeypatch):
    def plug_in(*makers):
        found = [ListPortInfo(f"/dev/ttyX{n}", True) for n in range(len(makers))]
        for port, maker in zip(found, makers, strict=True):
            port.vid = maker
        monkeypatch.setattr(ports.list_ports, "comports", lambda: found)

    plug_in(None, 0x0483, 0x1199)
    assert ports.only_port() == "/dev/ttyX1"
    plug_in(0x0403, 0x0483)
    with pytest.raises(DeviceError, match=r"several.*ttyX0.*ttyX1"):
        ports.only_port()
    plug_in(None)
    with pytest.raises(DeviceError, match="no ST-LINK"):
        ports.only_port()


def test_the_plugin_runs_one_test_on_each_target(arc_firmware, tmp_path):
    (tmp_path / "test_mine.py").write_text(
        "import numpy as np\n"
        "def test_silence(device):\n"
        "    print('unit', device.tick_unit)\n"
        "    assert len(device.run(np.zeros(1000, np.int16))) == 2\n"
    )
    targets = [f"--arcforge-target={target}" for target in ("host", "qemu", "/dev/no-such-port")]
    command = [sys.executable, "-m", "pytest", "-p", "arcforge_hil.pytest_plugin", "-qs", *targets]
    result = subprocess.run(
        [*command, f"--arcforge-project={arc_firmware.folder}"],
        cwd=tmp_path,
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )

    for expected in ("unit None", "unit instructions", "no-such-port cannot be opened", "2 passed, 1 error"):
        assert expected in result.stdout


def test_amperes_pass_through_the_projects_adc(arc_firmware):
    counts = load_then_arc()
    with connect(arc_firmware.device_json, "host") as device:
        assert_same_verdicts(device.run(amperes=counts / 2048 * 100), arc_firmware.host.run(counts))
        with pytest.raises(ValueError, match="reads current; give those"):
            device.run(amperes=counts, volts=counts)
