"""The disturbance trigger, and the rows `vmd` and `waveform`, against floating point."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcforge_codegen.front_ends.record import RecordFrontEnd
from arcforge_codegen.host import HostFrontEnd
from front_end import reference

FRAMES, BEFORE, PERIOD = 1280, 334, 10_000 / 60
WAVEFORM = RecordFrontEnd(10_000, 60, FRAMES, 16, ((0,),), with_modes=False, row="waveform")


@pytest.fixture(scope="module")
def framed():
    return HostFrontEnd(WAVEFORM).features


@pytest.fixture(scope="module")
def triggered():
    return HostFrontEnd(replace(WAVEFORM, frames_before_trigger=BEFORE)).features


def stream(windows, onsets=(), noise=3, hz=60, seed=0):
    """A load of 1,000 counts, with a pulse of 9,000 at each onset."""
    rng, n = np.random.default_rng(seed), np.arange(windows * FRAMES)
    counts = 1000 * np.sin(2 * np.pi * (hz * n / 10_000 + rng.random())) + rng.normal(0, noise, len(n))
    for onset in onsets:
        counts[onset : onset + 40] += 9000 * np.cos(np.arange(40) * np.pi / 80)
    return np.rint(counts).astype(np.int16)


@given(st.integers(220, 3 * FRAMES) | st.sampled_from([FRAMES + BEFORE + step for step in (-1, 0, 1)]))
def test_an_event_anywhere_is_framed_once_in_the_window_where_its_record_ends(framed, triggered, onset):
    counts, start = stream(5, [onset]), max(onset - BEFORE, 0)
    expected = np.zeros((5, len(WAVEFORM.feature_names)))
    expected[(start + FRAMES - 1) // FRAMES] = framed(counts[start : start + FRAMES])[0]
    np.testing.assert_array_equal(triggered(counts), expected)


def test_the_trigger_rests_for_a_record_and_then_fires_again(triggered):
    assert triggered(stream(5, [700, 1300])).any(axis=1).tolist() == [False, True, False, False, False]
    assert triggered(stream(5, [700, 2100])).any(axis=1).tolist() == [False, True, True, False, False]


@pytest.mark.parametrize(("noise", "hz"), [(0, 60), (3, 60.5), (3, 59.5), (125, 60)])
def test_a_steady_minute_does_not_trigger_with_drift_or_at_15_db(triggered, noise, hz):
    assert not triggered(stream(470, noise=noise, hz=hz)).any()


@given(st.integers(0, 999), st.sampled_from([1, -1, 3]))
def test_the_waveform_row_matches_floating_point_at_any_gain_and_polarity(framed, seed, gain):
    counts = stream(1, [300 + seed % 500], noise=20, seed=seed)
    x, n = counts.astype(float), np.arange(FRAMES)

    def steps(values):
        return values[-5 * WAVEFORM.steps :].reshape(-1, 5).mean(axis=1)

    current, added, bend = steps(x), steps(x - np.interp(n % PERIOD, n, x)), steps(np.abs(np.diff(x, 2)))
    traces = [
        current / np.abs(current).max(),
        added / added.max(),
        np.sqrt(np.minimum(bend / added.max(), 1)),
    ]
    np.testing.assert_allclose(framed(gain * counts).reshape(-1, 3), 127 * np.transpose(traces), atol=1.5)


def test_the_vmd_row_is_the_42_features_of_the_last_block():
    front_end, counts = replace(WAVEFORM, row="vmd"), stream(1, [400], noise=50) + np.int16(700)
    block = counts[-1024:] - counts[-1024:].mean()
    expected = reference.mode_features(*reference.vmd_modes(block, front_end.vmd))
    modes = HostFrontEnd(front_end).features(counts).reshape(7, 6)
    np.testing.assert_allclose(modes[:, [0, 1, 3, 4]], expected[:, [0, 1, 3, 4]], atol=32)
