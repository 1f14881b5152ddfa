"""A file as an arc detector's current, voltage and auxiliary channels."""

import numpy as np
import pytest

from arcforge.errors import InputError
from arcforge.recordings import load, load_sensors, read_manifests, stream_sensors
from arcforge_codegen.description import Channel

RATE = 10_000
T = np.arange(4000) / RATE
VOLTS = 325 * np.sin(2 * np.pi * 50 * T)
AMPERES = VOLTS / 23 + np.random.default_rng(0).normal(0, 0.02, len(T))
ENVELOPE = 0.4 + np.abs(VOLTS) / 1000
CURRENT, VOLTAGE, HF = Channel.current(100), Channel.voltage(500), Channel("hf", 3.3, "V", bipolar=False)
ALL, EXPECTED = (CURRENT, VOLTAGE, HF), np.column_stack([AMPERES, VOLTS, ENVELOPE])
SCOPE = {"CH1 (V)": VOLTS / 200, "CH2 (mV)": AMPERES * 100, "CH3 (V)": ENVELOPE}


@pytest.fixture
def saved(tmp_path):
    def save(columns):
        table, header = np.column_stack([T, *columns.values()]), ",".join(["time (s)", *columns])
        np.savetxt(tmp_path / "run.csv", table, delimiter=",", header=header, comments="")
        return tmp_path / "run.csv"

    return save


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"HF": ENVELOPE, "Voltage": VOLTS, "Current": AMPERES}, {}),
        ({"hf (mV)": 1000 * ENVELOPE, "U (kV)": VOLTS / 1000, "I (mA)": 1000 * AMPERES}, {}),
        ({"I": AMPERES, "V_gap (V)": VOLTS / 10, "V_line (V)": VOLTS, "hf": ENVELOPE}, {}),
        ({"probe (V)": AMPERES / 10, "mains (V)": VOLTS, "hf": ENVELOPE}, {"channel": "probe", "scale": 10}),
        ({"hf": ENVELOPE, "voltage": VOLTS, "current": AMPERES + 100}, {}),
        (SCOPE, {"channel": "2+1+3", "scale": (10, 200, 1)}),
        (
            {"hf": ENVELOPE, "voltage": VOLTS / -200, "current": AMPERES},
            {"channel": "voltage+hf+current", "scale": (-200, 1, 1)},
        ),
    ],
    ids=["names", "units", "not the gap", "current's scale", "current's bias", "scope", "any order"],
)
def test_each_channel_is_found_and_comes_in_its_own_unit(saved, columns, options):
    path = saved(columns)

    np.testing.assert_allclose(load_sensors(path, ALL, **options).samples, EXPECTED, atol=1e-3)
    streamed = np.concatenate([*stream_sensors(path, ALL, RATE, **options)])
    np.testing.assert_allclose(streamed, EXPECTED, atol=1e-3)


def test_an_array_goes_by_its_order(tmp_path):
    np.save(tmp_path / "run.npy", EXPECTED)
    np.testing.assert_array_equal(load_sensors(tmp_path / "run.npy", ALL, rate=RATE).samples, EXPECTED)

    np.save(tmp_path / "run.npy", EXPECTED[:, :2])
    with pytest.raises(InputError, match=r"outside the range of 'hf', 0 to 3.3 V"):
        load_sensors(tmp_path / "run.npy", (CURRENT, HF), rate=RATE)


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        ({"current": AMPERES}, {}, r"reads current\+voltage\+hf, and none .* for 'voltage'"),
        ({"current": AMPERES, "voltage": VOLTS}, {}, "none .* for 'hf'"),
        ({"I": AMPERES, "a (V)": VOLTS, "b (V)": VOLTS, "hf": ENVELOPE}, {}, "several .* for 'voltage'"),
        (SCOPE, {"channel": "2+1", "scale": (10, 200)}, "name as many channels"),
        (SCOPE, {"channel": "2+2+3"}, "one channel twice"),
        (SCOPE, {"channel": "2+1+3", "scale": (10, 200)}, "2 scales are given"),
        (SCOPE, {"channel": "2+1+3", "scale": 10}, "CH1 holds 1.15 V RMS, which is no mains"),
        ({"I": AMPERES, "U": VOLTS * 10, "hf": ENVELOPE}, {}, "no mains voltage"),
        ({"I": AMPERES * (T < 0.3), "U": np.where(T < 0.3, VOLTS / 10, VOLTS), "hf": ENVELOPE}, {}, "23 V"),
        ({"I": AMPERES, "U": VOLTS, "hf (dBm)": ENVELOPE}, {}, "is in dBm, but the project reads 'hf' in V"),
        ({"I": AMPERES, "U": VOLTS, "hf": VOLTS / 300}, {}, "correct its full_scale or bipolar"),
    ],
)
def test_what_is_missing_or_implausible_is_refused(saved, columns, options, cause):
    with pytest.raises(InputError, match=f"run.csv: .*{cause}"):
        list(stream_sensors(saved(columns), ALL, RATE, **options))


@pytest.mark.parametrize(("signs", "is_reversed"), [((1, 1), False), ((-1, -1), False), ((1, -1), True)])
def test_one_reversed_probe_is_noticed(saved, caplog, signs, is_reversed):
    load_sensors(saved({"I": AMPERES, "U": VOLTS}), (CURRENT, VOLTAGE), scale=signs)

    assert ("one probe is reversed" in caplog.text) == is_reversed


def test_one_manifest_serves_projects_with_more_and_with_fewer_channels(saved, tmp_path):
    saved(SCOPE)
    (tmp_path / "m.csv").write_text(
        "file,label,group,channel,scale\nrun.csv,arc,a,CH2+CH1+CH3,1e+1 + 200+1\n"
    )
    (entry,) = read_manifests(tmp_path / "m.csv")

    np.testing.assert_allclose(entry.load_sensors(ALL).samples, EXPECTED, atol=1e-9)
    np.testing.assert_allclose(entry.load_sensors([CURRENT]).samples, EXPECTED[:, :1], atol=1e-9)
    np.testing.assert_allclose(entry.load().samples, EXPECTED, atol=1e-9)
    with pytest.raises(InputError, match="3 scales are given for the channels CH1"):
        load(entry.file, "CH1", entry.scale)
