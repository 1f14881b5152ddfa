"""The monitor's trigger and features."""

import shutil
import subprocess
import zlib
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arcforge.datasets.events import records_in
from arcforge.recipes.incipient_cable.names import kind_of, meaning_of
from arcforge_codegen.compilers import unpack
from arcforge_codegen.front_ends.event import EventFrontEnd
from arcforge_codegen.host import HostFrontEnd
from monitor.waves import Feeder

SPANS = (2000.0,) * 4 + (30_000.0,) * 3
# With no residual channel, so that it is summed, and at a rate that is no multiple of the mains.
FRONT_END = EventFrontEnd(4096, 50, 12, SPANS[:3] + SPANS[4:], (0, 1, 2), (3, 4, 5))


@cache
def host():
    return HostFrontEnd(FRONT_END)


def records(samples):
    return records_in(host(), np.rint(np.delete(samples / SPANS, 3, axis=1) * 2048).astype(np.int16))


def feeder(cycles, hz=50):
    return Feeder(cycles, 4096, hz)


@settings(max_examples=25)
@given(st.integers(1, 12), st.integers(0, 2), st.sampled_from([0.25, 2.25, 99]), st.floats(49.7, 50.3))
def test_a_fault_is_framed_where_it_starts_and_on_its_phase(cycle, phase, cycles, hz):
    stream = feeder(30, hz)
    start = stream.fault(cycle, phase, cycles)
    at, features = records(stream.samples)[0]
    assert at == pytest.approx(start * 50 / hz, abs=0.06)
    assert features[FRONT_END.report["phase"]] == 1 + phase


def test_a_healthy_drifting_or_dead_feeder_triggers_nothing():
    for samples in (feeder(300).samples, feeder(300, 50.5).samples, np.zeros((9000, 7))):
        assert not records(samples)


def test_a_steady_earth_fault_from_before_the_stream_triggers_once():
    ((at, features),) = records(feeder(80).earth_fault(0, 2).samples)
    assert (round(at), features[FRONT_END.report["phase"]]) == (1, 3)


def test_a_fault_takes_over_the_record_of_a_load_step_before_it():
    stream = feeder(40).load_step(5, 1.3)
    start = stream.fault(14, 0, 0.25)
    assert [at for at, _ in records(stream.samples)] == [pytest.approx(start, abs=0.06)]


def test_features_depend_on_neither_phase_nor_polarity_nor_gain():
    stream = feeder(20)
    stream.fault(4, 0, 2.25)
    seen = np.delete(np.arange(len(FRONT_END.feature_names)), list(FRONT_END.report.values()))
    expected = records(stream.samples)[0][1][seen]
    for samples in (stream.samples[:, [2, 0, 1, 3, 6, 4, 5]], -stream.samples, 1.5 * stream.samples):
        assert np.abs(records(samples)[0][1][seen] - expected).mean() < 1
    stream.fault(4, 0, 99)
    assert np.abs(records(stream.samples)[0][1][seen] - expected).mean() > 10


def test_the_features_are_those_that_the_reference_weights_and_stored_models_know():
    stream = feeder(20).earth_fault(9.3, 1)
    stream.fault(4, 0, 2.25)
    assert zlib.crc32(records(stream.samples)[0][1].tobytes()) == 2373648693


@pytest.mark.skipif(not shutil.which("cppcheck"), reason="cppcheck is not installed")
def test_cppcheck_finds_nothing(tmp_path):
    sources = [path for path in unpack(FRONT_END.sources(), tmp_path) if "vmd" not in str(path)]
    options = [
        "--enable=warning,style,portability",
        "--std=c99",
        "--quiet",
        "--error-exitcode=1",
        "-Iinclude",
    ]
    result = subprocess.run(["cppcheck", *options, *sources], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("current", ["Ia", "I_L1", "IL2", "I3", "current", "Strom L3", "probe"]),
        ("voltage", ["Va", "UL1", "U_L2", "Van", "V3 (kV)", "Voltage B"]),
        ("residual-current", ["In", "I0", "3I0", "IE", "Ig", "I_res", "neutral current"]),
        ("residual-voltage", ["V0", "3U0", "Uen", "Vn", "Residual voltage"]),
    ],
)
def test_channels_are_known_by_their_usual_names(kind, names):
    assert [kind_of(name) for name in names] == [kind] * len(names)


def test_labels_are_known_by_their_words():
    labels = ["Permanent_fault", "non-permanent", "sub cycle", "self-clearing", "transient-disturbance", "L1"]
    assert list(map(meaning_of, labels)) == [
        "permanent",
        "other",
        "sub-cycle",
        "incipient",
        "harmless",
        "other",
    ]
