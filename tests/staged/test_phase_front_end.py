from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcforge_codegen.errors import CodegenError
from arcforge_codegen.front_ends.phase import PhaseFrontEnd
from arcforge_codegen.host import HostFrontEnd
from staged.reference import phase_features

DEFAULT = PhaseFrontEnd(50_000, 50, 12, 100.0)
SLOW = PhaseFrontEnd(5000, 60, 12, 100.0)
FAST = PhaseFrontEnd(250_000, 60, 16, 100.0, points=64)
host = cache(HostFrontEnd)


def halves(front, hz, seconds, start=0.3):
    return 2 * hz * np.arange(round(seconds * front.rate_hz)) / front.rate_hz + start


def phase_cut(halves, firing=0.3, jitter=0.0):
    cuts = firing + jitter * np.random.default_rng(0).uniform(-1, 1, int(halves[-1]) + 1)[halves.astype(int)]
    return np.sin(np.pi * halves) * np.clip((halves % 1 - cuts) * 60, 0, 1)


def counts_of(front, amperes, noise_a=0.05):
    noisy = amperes + np.random.default_rng(1).normal(0, noise_a, len(amperes))
    return np.rint(noisy / front.full_scale_a * 2 ** (front.adc_bits - 1)).astype(np.int16)


def feature(front, counts, name):
    return host(front).features(counts)[:, front.feature_names.index(name)]


def trace(front, counts, name):
    return host(front).features_and_traces(counts)[1][..., front.trace_values.index(name)].astype(int)


@pytest.mark.parametrize("front", [DEFAULT, SLOW, FAST], ids=str)
@pytest.mark.parametrize("peak_a", [3, 90])
def test_it_is_close_to_floating_point(front, peak_a):
    # At 104%, so that points and windows slide past each other.
    counts = counts_of(
        front, 0.4 + peak_a * phase_cut(halves(front, 1.04 * front.mains_hz, 0.1), jitter=0.05)
    )
    rows, traces = host(front).features_and_traces(counts)
    levels, modes, exact = phase_features(counts, front, rows[:, 8] / 100)
    assert np.abs(rows[:, 0] - levels).max() <= 3
    # The frequency is reported to 0.01 Hz, which moves the yardstick's points a little against the device's.
    errors = np.abs(traces - exact)
    assert np.median(errors, axis=(0, 1)).max() < 1.2 and np.quantile(errors, 0.95, axis=(0, 1)).max() < 5
    mode_errors = np.abs(rows[2:, 9:].reshape(modes[2:].shape) - modes[2:])
    assert (np.median(mode_errors, axis=(0, 1)) <= [13, 13, 1, 26, 13, 60]).all()


@pytest.mark.parametrize("front", [DEFAULT, SLOW], ids=str)
@given(share=st.floats(0.94, 1.06), start=st.floats(0, 2), firing=st.floats(0, 0.7))
def test_it_finds_the_mains_from_a_cold_start(front, share, start, firing):
    hz = share * front.mains_hz
    counts = counts_of(front, 8 * phase_cut(halves(front, hz, 0.4, start), firing))
    errors = np.abs(feature(front, counts, "mains_centihertz") / 100 / hz - 1)
    assert errors[9:].max() < 0.01 and errors[-1] < 0.001


def test_a_load_that_switches_on_does_not_move_the_frequency():
    angle = np.pi * halves(DEFAULT, 47.5, 1)
    motor = 30 * np.sin(angle - 1.2) * (np.arange(len(angle)) > 25_100)
    hertz = feature(DEFAULT, counts_of(DEFAULT, 5 * np.sin(angle) + motor), "mains_centihertz") / 100
    assert np.abs(hertz[30:] - 47.5).max() <= 0.02


def test_it_follows_a_drift_and_holds_its_frequency_through_silence():
    hz = np.linspace(50, 52, 200_000)
    amperes = np.r_[10 * np.sin(2 * np.pi * hz.cumsum() / 50_000), np.zeros(50_000)]
    hertz = feature(DEFAULT, counts_of(DEFAULT, amperes), "mains_centihertz") / 100
    assert np.abs(hertz[:400] - hz[::500])[5:].max() < 0.1 and np.abs(hertz[400:] - 52).max() < 0.1


@pytest.mark.parametrize("hz", [47, 50, 53])
def test_an_edge_keeps_its_place_at_any_frequency(hz):
    places = trace(DEFAULT, counts_of(DEFAULT, 10 * phase_cut(halves(DEFAULT, hz, 1))), "step").argmax(axis=1)
    assert np.ptp(np.unwrap(places[40:], period=128)) <= 2


def test_the_sensors_polarity_and_offset_do_not_show():
    counts = counts_of(DEFAULT, 10 * phase_cut(halves(DEFAULT, 50, 0.8), jitter=0.1))
    one, other = (host(DEFAULT).features_and_traces(c)[1][60:].astype(int) for c in (counts, 9 - counts))
    assert np.quantile(np.abs(one - other), 0.99) <= 3


@pytest.mark.parametrize("other_a", [-40, -3.5, 80], ids=["export", "balance", "heater"])
def test_a_small_restrike_stands_out_beside_solar_power_or_a_large_load(other_a):
    time = halves(DEFAULT, 50, 0.3)
    counts = counts_of(DEFAULT, 3.5 * phase_cut(time, 0.2) + other_a * np.sin(np.pi * time))
    steps = np.abs(trace(DEFAULT, counts, "mean_distortion_step"))[-1]
    assert abs(steps.argmax() - 128 * 0.91) <= 2 and steps.max() > np.median(steps) + 20


@pytest.mark.parametrize("tone_hz", [1025, 2230, 4470])
def test_a_restrike_stands_out_of_a_larger_ripple(tone_hz):
    time = halves(DEFAULT, 50, 0.4)
    ripple = 2 * np.sin(np.pi * time * tone_hz / 50)
    counts = counts_of(DEFAULT, 2 * phase_cut(time, 0.2, jitter=0.03) + 15 * np.sin(np.pi * time) + ripple)
    steps, innovations = (np.abs(trace(DEFAULT, counts, name))[20:] for name in ("step", "innovation"))
    is_at_restrike = [abs(each.argmax(axis=1) - 128 * 0.91) <= 8 for each in (steps, innovations)]
    assert is_at_restrike[1].mean() > 0.7 and innovations.mean() < 15 < steps.mean()


def test_the_voltage_gives_the_frequency_and_the_sign():
    front, angle = replace(DEFAULT, voltage=True), np.pi * halves(DEFAULT, 47.5, 0.6)
    volts = counts_of(DEFAULT, 60 * np.sin(angle) + 1)
    drawn, fed, idle = (np.column_stack([counts_of(DEFAULT, a * np.sin(angle)), volts]) for a in (9, -9, 0))
    assert np.abs(feature(front, idle, "mains_centihertz")[20:] - 4750).max() <= 2
    for counts, sign in (drawn, 1), (fed, -1), (-fed, -1):
        current, voltage = (trace(front, counts, name)[30:] for name in ("current", "voltage"))
        assert np.abs(current - sign * voltage).mean() < 1 and voltage.max() == pytest.approx(
            40 * 2**0.5, abs=2
        )
    sag = drawn * np.where(np.arange(len(angle)) < 25_000, 1, 0.9)[:, None]
    changes = np.abs(trace(front, sag.astype(np.int16), "voltage_cycle_change")).max(axis=1)
    assert changes[50] == pytest.approx(12 * np.log2(1 + 0.14 * 512), abs=5) and changes[30:49].max() < 30


def test_auxiliary_channels_leave_the_current_alone_and_keep_their_level():
    front, time = replace(DEFAULT, auxiliaries=2), halves(DEFAULT, 50, 0.3)
    current = counts_of(DEFAULT, 10 * phase_cut(time))
    burst = np.where(abs(time % 1 - 0.35) < 0.05, 1600, 320)
    counts = np.column_stack([current, burst, np.full(len(time), -800)]).astype(np.int16)
    traces = host(front).features_and_traces(counts)[1].astype(int)
    np.testing.assert_array_equal(traces[..., :10], host(DEFAULT).features_and_traces(current)[1])
    level, excess, other_level, other_excess = traces[-1, :, 10:].T
    assert (level.max(), level.min()) == (100, 20) and level[traces[-1, :, 2].argmax() + 4] == 100
    assert excess.max() == pytest.approx(12 * np.log2(1 + 0.9 * 1280 / 2), abs=1)
    assert (other_level == -50).all() and not other_excess.any()


def test_another_converter_gives_the_same_trace_in_amperes():
    amperes = 8 * phase_cut(halves(DEFAULT, 50, 0.2), jitter=0.1)
    fronts = replace(DEFAULT, adc_bits=16, modes=0), replace(DEFAULT, adc_bits=14, full_scale_a=30.0, modes=0)
    (rows, one), (other_rows, other) = (host(f).features_and_traces(counts_of(f, amperes)) for f in fronts)
    assert rows.shape[1] == 9 and np.abs(rows[:, 0] - other_rows[:, 0]).max() <= 2
    assert np.quantile(np.abs(one.astype(int) - other), 0.95) <= 3


def test_sizes_beyond_its_headroom_are_refused():
    for change in ({"points": 100}, {"rate_hz": 2000}, {"rate_hz": 1_000_000}):
        with pytest.raises(CodegenError, match="points"):
            replace(DEFAULT, **change)
