import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from vmdpy import VMD

from arcforge import vmd

TIME_S = np.arange(1000) / 1000
TONES = np.stack([a * np.cos(2 * np.pi * f * TIME_S) for a, f in ((1, 50), (0.5, 150), (0.25, 250))])


def without_nyquist(modes):
    """vmdpy fills the mirrored signal's Nyquist bin, which is truly zero, with a copy of its neighbour."""
    alternating = (-1.0) ** np.arange(modes.shape[1])
    return modes - np.outer(modes @ alternating, alternating) / len(alternating)


@pytest.mark.parametrize(
    ("samples", "modes", "tau", "dc", "init"),
    [
        (1000, 7, 0.0, False, "uniform"),
        (1100, 2, 0.1, False, "uniform"),
        (202, 4, 0.0, True, "uniform"),
        (200, 3, 0.5, False, "zero"),
    ],
)
def test_agrees_with_vmdpy(samples, modes, tau, dc, init):
    n = np.arange(samples)
    x = 0.5 + np.sin(n / 20) + np.sin(n**2 / 3000) + 0.2 * np.random.default_rng(0).standard_normal(samples)
    expected, _, history = VMD(x, 2000, tau, modes, dc, {"zero": 0, "uniform": 1}[init], 0)
    order = np.argsort(history[-1])
    # The history starts with the initial centres.
    result = vmd(x, modes, max_iterations=len(history) - 1, tolerance=0, tau=tau, dc=dc, init=init)
    assert_allclose(result.centres_hz, history[-1, order], rtol=0, atol=1e-10)
    assert_allclose(without_nyquist(result.modes), without_nyquist(expected[order]), rtol=0, atol=1e-8)


@pytest.mark.parametrize("init", ["uniform", [260, 40, 140]], ids=str)
def test_three_tones_come_out_in_ascending_order_and_in_hertz(init):
    result = vmd(TONES.sum(axis=0), modes=3, rate=1000, init=init)
    assert_allclose(result.centres_hz, [50, 150, 250], atol=0.5)
    assert_allclose(result.modes[:, 100:-100], TONES[:, 100:-100], atol=0.01)


def test_centres_are_in_cycles_a_sample_without_a_rate():
    assert_allclose(vmd(TONES.sum(axis=0), modes=3).centres_hz, [0.05, 0.15, 0.25], atol=5e-4)


def test_the_tolerance_stops_early_near_the_final_answer_and_zero_never_does():
    early, full = vmd(TONES.sum(axis=0), modes=3), vmd(TONES.sum(axis=0), modes=3, tolerance=0)
    assert early.iterations < 50
    assert full.iterations == vmd(np.zeros(10), tolerance=0).iterations == 500
    assert_allclose(early.modes, full.modes, atol=1e-4)


def test_a_random_start_follows_its_seed():
    first, again, other = (vmd(TONES[0], init="random", seed=s, max_iterations=1).modes for s in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.allclose(first, other)


@given(samples=st.integers(2, 2100), seed=st.integers(0, 99))
def test_one_sweep_of_one_mode_is_a_low_pass_filter_on_the_mirrored_signal(samples, seed):
    x = np.random.default_rng(seed).standard_normal(samples)
    gain = 1 / (1 + 2000 * np.fft.rfftfreq(2 * samples) ** 2)
    expected = np.fft.irfft(np.fft.rfft(np.r_[x, x[::-1]]) * gain)[:samples]
    assert_allclose(vmd(x, modes=1, max_iterations=1).modes[0], expected, atol=1e-12)


@given(modes=st.integers(1, 12), alpha=st.sampled_from([1e-30, 1, 2000, 1e30]), tau=st.floats(0, 2))
def test_every_accepted_setting_stays_bounded(modes, alpha, tau):
    x = np.random.default_rng(0).standard_normal(101)
    result = vmd(x, modes, alpha, tau=tau)
    assert np.abs(result.modes).max() < 100
    assert np.all(np.diff(result.centres_hz, prepend=0, append=0.5) >= 0)
