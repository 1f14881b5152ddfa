"""The simulated sets: no shortcut to the class, and the stated noise."""

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from arcforge.datasets.simulated import FeederEvents
from arcforge.simulation.feeder import NORMAL
from arcforge.simulation.feeder.recordings import with_noise
from arcforge_codegen.description import Adc

ADC = Adc.of_current(12, 5000.0)
EVENTS, LABELS = FeederEvents(1280, range(267, 434), ADC, seed=5), np.arange(1800) % 6


@pytest.fixture(scope="module")
def counts():
    return np.array([EVENTS.capture(number).counts[:, 0] for number in range(len(LABELS))], float)


def accuracy_from(clue, labels):
    return cross_val_score(KNeighborsClassifier(40), clue[:, None], labels).mean()


def test_amplitude_does_not_give_the_class_away(counts):
    peaks, rms = np.abs(counts).max(axis=1), counts.std(axis=1)
    events = LABELS != NORMAL
    for clue in (peaks, peaks / np.abs(counts[:, :167]).max(axis=1)):
        # Chance is a sixth, and a fifth among the events. A fault does draw more than a healthy feeder.
        assert accuracy_from(np.log(clue), LABELS) < 0.45
        assert accuracy_from(np.log(clue[events]), LABELS[events]) < 0.35
    # The RMS also holds the duration, which is what defines the three kinds of fault.
    assert accuracy_from(np.log(rms), LABELS) < 0.45
    low, high = np.transpose([np.percentile(peaks[label == LABELS], [10, 90]) for label in range(6)])
    assert low.max() < high.min()


def test_the_onset_does_not_give_the_class_away(counts):
    events = LABELS != NORMAL
    change = np.abs(counts[events, 167:] - (2 * counts[events, :-167] + counts[events, 1:-166]) / 3)
    onsets = np.argmax(change > 0.25 * change.max(axis=1, keepdims=True), axis=1)
    assert accuracy_from(onsets, LABELS[events]) < 0.25


def test_noise_has_the_stated_ratio(counts):
    rng = np.random.default_rng(0)
    for clean in counts[:6].astype(np.int16):
        noise = with_noise(clean, 15, ADC, rng, slice(None)) - clean
        assert 10 * np.log10(np.mean(clean**2.0) / np.mean(noise**2.0)) == pytest.approx(15, abs=0.6)
