"""Resampling and the mains frequency, against waveforms whose formulas are known."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcforge import InputError
from arcforge.recordings import Recording, load, mains_frequency, stream

RATES = st.sampled_from([4096, 6400, 10_000, 49_990.5, 50_000, 99_902.3, 250_000, 1e6])


def recording(samples, rate):
    return Recording(samples, rate, ["I"], Path("made.npy"))


def tone(hz, rate, frames, phase=0.0):
    return np.sin(2 * np.pi * hz * np.arange(frames) / rate + phase)


@given(source=RATES, target=RATES, phase=st.floats(0, 6.3), offset=st.floats(-50, 50))
def test_a_sine_with_an_offset_is_right_to_both_ends(source, target, phase, offset):
    before = recording(offset + tone(50, source, round(0.047 * source), phase), source)
    after = before.resampled(target)
    assert abs(after.duration_s - before.duration_s) <= 0.51 / target
    expected = offset + tone(50, target, len(after.samples), phase)
    # After the last stored sample the wave is a guess, good to its curvature over one sample.
    np.testing.assert_allclose(after.samples, expected, atol=2e-3 + 1.1 * (2 * np.pi * 50 / source) ** 2)


def test_what_the_new_rate_cannot_hold_is_removed():
    kept, aliasing = (
        recording(tone(hz, 250_000, 25_000, 1), 250_000).resampled(50_000) for hz in (20e3, 31e3)
    )
    np.testing.assert_allclose(kept.samples[200:-200], tone(20e3, 50_000, 5000, 1)[200:-200], atol=2e-3)
    assert np.abs(aliasing.samples[200:-200]).max() < 1e-5


def test_noise_on_the_end_samples_makes_no_step():
    noise = np.random.default_rng(0).normal(size=100_000)
    noise[[0, -1]] = 3
    assert np.abs(recording(noise, 5e6).resampled(50_000).samples).max() < 0.5


@pytest.mark.parametrize("target", [6400, 1000, 50_000])
def test_stream_equals_load_over_many_blocks(tmp_path, target):
    path = tmp_path / "x.npy"
    np.save(path, np.random.default_rng(0).normal(size=2 * 131_072 + 5).astype(np.float32))
    blocks = list(stream(path, target, scale=2.5, rate=6400))
    assert len(blocks) > 1
    assert np.array_equal(np.concatenate(blocks), load(path, None, 2.5, 6400).resampled(target).samples)


@pytest.mark.parametrize(("source", "message"), [(2, "too far"), (2e9, "shorter than one sample")])
def test_hopeless_rates_are_refused(source, message):
    with pytest.raises(InputError, match=message):
        recording(np.zeros(100), source).resampled(50_000)


@given(hz=st.floats(48, 52) | st.floats(58, 62), seconds=st.sampled_from([0.04, 0.1, 1]), peaky=st.booleans())
def test_mains_is_found(hz, seconds, peaky):
    wave = tone(hz, 20_000, round(seconds * 20_000), 1) ** (15 if peaky else 1)
    noisy = 3 + wave + np.random.default_rng(0).normal(0, 0.02, len(wave))
    assert mains_frequency(noisy, 20_000) == pytest.approx(hz, abs=0.2)


@pytest.mark.parametrize("frames", [10, 400, 1500, 10_000])
def test_mains_is_not_invented(frames):
    noise = np.random.default_rng(0).normal(size=frames)
    others = [tone(hz, 10_000, frames) for hz in (16.7, 25, 55, 100, 120, 150, 400)]
    for wave in (noise, np.full(frames, 0.1), np.linspace(0, 1, frames), *others):
        assert mains_frequency(wave, 10_000) is None
