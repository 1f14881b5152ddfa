"""Excerpts and sums of recordings: what adds, in which phase, and from which groups."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcforge.datasets.captures import Capture, CaptureSet, intervals
from arcforge.datasets.lessons import Lessons
from arcforge.datasets.sums import summed
from arcforge.datasets.variations import varied
from arcforge.project import Project
from arcforge.recipes.series_arc.staged import trip_source
from arcforge_codegen.description import Channel

RATE_HZ = 10_000
CURRENT = CaptureSet("measured", (Channel.current(100),), 12, RATE_HZ, 50)
ALL = replace(CURRENT, channels=(*CURRENT.channels, Channel.voltage(400), Channel("hf", 3, bipolar=False)))


def sine(peak, hz, radians=0.0, seconds=1.0):
    return peak * np.sin(2 * np.pi * hz * np.arange(round(seconds * RATE_HZ)) / RATE_HZ + radians)


def capture(*columns, label=0, number=0):
    counts = np.rint(np.column_stack(columns)).astype(np.int16)
    return Capture(number, counts, intervals([0, len(counts) / RATE_HZ], label, 5 * label), number)


@given(*[st.floats(48, 52)] * 2, *[st.floats(0, 6.3)] * 2)
def test_on_one_voltage_each_load_keeps_its_own_lag_and_only_the_currents_add(our_hz, their_hz, ours, theirs):
    main = capture(sine(200, our_hz, ours), sine(1600, our_hz, ours), np.full(RATE_HZ, 700), label=1)
    motor = capture(
        sine(300, their_hz, theirs - 1, 1.2) + 40, sine(1500, their_hz, theirs, 1.2), np.full(12_000, 90)
    )
    result = summed(ALL, main, motor.counts, 0.5, np.random.default_rng(0))
    np.testing.assert_allclose(
        result.counts[:, 0], sine(200, our_hz, ours) + sine(150, our_hz, ours - 1), atol=15
    )
    np.testing.assert_array_equal(result.counts[:, 1:], main.counts[:, 1:])
    assert result.labels is main.labels


@given(*[st.floats(48, 52)] * 2, st.floats(0, 6.3))
def test_without_the_voltage_the_currents_stay_in_step_to_the_end(our_hz, their_hz, radians):
    load = capture(sine(200, their_hz, radians, 1.2))
    result = summed(CURRENT, capture(sine(200, our_hz)), load.counts, 1, np.random.default_rng(0))
    peaks = np.abs(result.counts[:, 0]).reshape(-1, 250).max(axis=1)
    assert peaks.min() > 390


def test_a_sum_needs_a_mains_and_ends_with_the_shorter():
    rng, main = np.random.default_rng(0), capture(sine(200, 50))
    assert summed(CURRENT, main, capture(rng.normal(0, 30, 12_000)).counts, 1, rng) is None
    assert 4800 <= len(summed(CURRENT, main, main.counts[:5000], 1, rng).counts) <= 5000


def test_an_excerpt_scales_only_the_current_and_keeps_the_direction_of_power():
    main = capture(sine(200, 50), sine(1600, 50), np.full(RATE_HZ, 700), label=1)
    signs = set()
    for seed in range(6):
        excerpt = varied(ALL, main, 0, 2000, 0.7, np.random.default_rng(seed))
        amperes, volts, auxiliary = excerpt.counts.T.astype(float)
        signs.add(np.sign(volts[50]))
        assert amperes @ volts > 0 and np.abs(volts).max() == 1600 and set(auxiliary) == {700}
        assert excerpt.labels["arc_amps"][0] / 5 == pytest.approx(np.ptp(amperes) / 400, rel=0.02)
    assert signs == {-1, 1}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    (root := tmp_path_factory.mktemp("sums")).joinpath("arcforge.toml").write_text(
        f"sensor.rate_hz = {RATE_HZ}"
    )
    return trip_source(Project.open(root).recipe, 0)


def lessons_of(source, captures, logits, count):
    """Each lesson's groups, and the capture that its features would be computed from."""

    class Bare(type(source)):
        def example(self, capture):
            return capture

    maker = Lessons(CURRENT.of(captures), logits, [], Bare(**vars(source)), 0)
    return [maker.lesson(number) for number in range(count)]


def has_tone(counts, hz):
    power = np.abs(np.fft.rfft(counts[:, 0] * np.hanning(len(counts)))) / len(counts)
    return power[np.abs(np.fft.rfftfreq(len(counts), 1 / RATE_HZ) - hz) < 20].max() > 0.5


def test_a_lesson_names_every_group_that_is_in_it_and_no_arc_is_ever_added(source):
    tones = (1010, 1510, 2010)
    captures = [
        capture(sine(200, 50, n, 2) + sine(30, hz, 0, 2), label=n // 2, number=n)
        for n, hz in enumerate(tones)
    ]
    lessons = lessons_of(source, captures, [np.full(200, -9.0)] * 3, 80)
    for made, groups in lessons:
        assert {n for n, hz in enumerate(tones) if has_tone(made.counts, hz)} == groups
        assert made.label == (2 in groups)
    assert {frozenset(pair) for pair in ((0, 1), (0, 2), (1, 2))} <= {groups for _, groups in lessons}


def test_one_near_trip_in_five_minutes_is_in_many_lessons(source):
    amperes, logits = sine(200, 50, seconds=300), np.full(30_000, -14.0)
    amperes[1_000_000:1_002_000] += sine(80, 1010, seconds=0.2)
    logits[10_015:10_025] = 3
    lessons = lessons_of(source, [capture(amperes)], [logits], 40)
    assert 12 <= sum(has_tone(made.counts, 1010) for made, _ in lessons) <= 32


def test_the_opening_of_a_file_that_is_listed_whole_as_an_arc_is_not_learnt(source):
    amperes = sine(200, 50, seconds=1.5)
    amperes[:2500] += sine(80, 1010, seconds=0.25)
    lessons = lessons_of(source, [capture(amperes, label=1)], [np.zeros(150)], 10)
    assert not any(has_tone(made.counts, 1010) for made, _ in lessons)
