from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.signal import butter, lfilter

from arcforge.datasets import shards
from arcforge.datasets.simulated import BranchCircuits
from arcforge.simulation.circuit import Appliance, Circuit
from arcforge.simulation.loads import FAMILIES
from arcforge.simulation.measurement import MeasurementChain, Purpose
from arcforge.simulation.parts import confine_arcing, draw_gap, draw_supply
from arcforge.simulation.scenarios import (
    BASIC_MIX,
    WIDE_MIX,
    household_circuit,
    training_circuit,
    wide_capture,
)
from arcforge.simulation.sensor import Sensor, sense
from arcforge.simulation.solver import solve
from arcforge_codegen.description import Adc

CHAIN = MeasurementChain(230.0, 50, 50_000, 500, Adc.of_current(12, 100.0), Sensor(15_000.0, 0.03), seed=7)
AMERICAN = replace(CHAIN, mains_v=120.0, mains_hz=60, window_frames=416)
# As release 0.1.0 drew and solved them.
HOUSEHOLDS = {
    0: ("microwave-oven halogen dimmer switched-heater", 167.943),
    1: ("switched-heater vacuum-cleaner", 69.022),
    2: ("pfc-supply pfc-supply", 43.908),
    3: ("induction-cooker", 67.678),
}


def steady_currents(family, amps, count=12, **options):
    for key in range(count):
        dice = CHAIN.dice(Purpose.EXAMPLE, 0.2, key)
        supply = draw_supply(dice, level=1.0)
        supply.hz[:] = 50
        appliance = Appliance(family, FAMILIES[family].build(dice, amps, **options))
        yield solve(Circuit(supply, [appliance], 0.2), 100_000, dice.rng).amperes[-20_000:]


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_draws_about_the_current_asked_for(family):
    assert 0.55 < np.median([amperes.std() for amperes in steady_currents(family, 4.0)]) / 4.0 < 1.4


def test_a_universal_motor_has_a_third_harmonic_of_10_to_25_percent():
    spectra = [np.abs(np.fft.rfft(a)) for a in steady_currents("vacuum-cleaner", 6, turned_up=True)]
    assert 0.10 < np.median([spectrum[30] / spectrum[10] for spectrum in spectra]) < 0.25


def test_a_rectifier_has_a_crest_factor_of_2_5_to_4():
    assert 2.5 < np.median([np.abs(a).max() / a.std() for a in steady_currents("power-supply", 2.5)]) < 4


@pytest.mark.parametrize("mix", [BASIC_MIX, WIDE_MIX], ids=["basic", "wide"])
@pytest.mark.parametrize("chain", [CHAIN, AMERICAN])
def test_random_circuits_stay_finite_and_only_arcs_on_the_protected_circuit_are_labelled(chain, mix):
    arcing = []
    for key in range(150):
        dice = chain.dice(Purpose.TRAINING, 0.3, key)
        scenario, circuit = training_circuit(dice, mix)
        assert np.abs(solve(circuit, 100_000, dice.rng).amperes).max() < 5000
        labelled = (wide_capture(chain, circuit, dice).arc_amps != 0).any()
        if scenario.kind in ("series", "parallel"):
            arcing.append(labelled)
        else:
            assert not labelled
    assert np.mean(arcing) > 0.9


@pytest.mark.parametrize("key", range(8))
def test_separate_arcing_half_cycles_label_one_window_each(key):
    dice = CHAIN.dice(Purpose.EXAMPLE, 0.4, key)
    supply = draw_supply(dice, level=1.0)
    gap = draw_gap(dice, supply, 0.0)
    confine_arcing(dice, gap, np.array([12, 17, 22, 30]))
    heater = Appliance("heater", FAMILIES["heater"].build(dice, 10), behind_gap=True)
    capture = CHAIN.capture(Circuit(supply, [heater], 0.4, gap), dice)
    assert len(capture.ignitions_s) == np.sum(capture.arc_amps > 0) == 4


def test_the_pauses_of_an_arc_that_feeds_a_rectifier_belong_to_it():
    dice = CHAIN.dice(Purpose.EXAMPLE, 0.6, 0)
    supply = draw_supply(dice, level=1.0)
    gap = draw_gap(dice, supply, 0.1)
    gap.restrike_v[1:] = 130
    rectifier = Appliance("power-supply", FAMILIES["power-supply"].build(dice, 2.5), behind_gap=True)
    capture = CHAIN.capture(Circuit(supply, [rectifier], 0.6, gap), dice)
    first, last = (capture.ignitions_s[[1, -1]] * 100).astype(int)
    assert len(capture.ignitions_s) < 0.6 * (last - first)
    assert np.mean(capture.arc_amps_with_pauses[first:last] > 0) > 0.9
    assert np.mean(capture.arc_amps[first:last] > 0) < 0.7 and not capture.arc_amps_with_pauses[:9].any()


def test_the_sensor_is_three_decibels_down_near_its_corner():
    tone = np.sin(2 * np.pi * 3125 * np.arange(30_000) / 100_000).astype(np.float32)
    sensed = sense(tone, 100_000, 50_000, Sensor(3125, 0.0), np.random.default_rng(0))
    assert len(sensed) == 12_000 and sensed.std() == pytest.approx(0.5, rel=0.02)


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_the_sensor_filters_as_scipy_does(order):
    amperes = np.random.default_rng(0).standard_normal(10_000, np.float32)
    sensed = sense(amperes, 100_000, 50_000, Sensor(6250, 0.0, order), np.random.default_rng(0))
    assert sensed == pytest.approx(lfilter(*butter(order, 6250, fs=100_000), amperes)[6000::2], abs=1e-5)


def test_a_motor_starts_at_150_a_and_more():
    starts_a = []
    for key in range(8):
        dice = CHAIN.dice(Purpose.EXAMPLE, 0.04, key)
        motor = Appliance("motor", FAMILIES["motor"].build(dice, 20), running=False, toggles_s=[0.0])
        starts_a += [
            solve(Circuit(draw_supply(dice, 1.0, 64), [motor], 0.04), 100_000, dice.rng).amperes[-2000:].std()
        ]
    assert min(starts_a) > 80 and max(starts_a) > 200


def test_the_wide_mix_spans_the_mains_frequencies_and_feeds_below_and_above_the_load():
    circuits = [training_circuit(CHAIN.dice(Purpose.TRAINING, 0.1, key), WIDE_MIX)[1] for key in range(400)]
    hz = [circuit.supply.hz[0] for circuit in circuits]
    fed = [c.appliances for c in circuits if c.appliances[-1].family == "inverter"]
    shares = [inverter.amps / sum(load.amps for load in loads) for *loads, inverter in fed]
    assert min(hz) < 47.3 and max(hz) > 52.7 and np.histogram(shares, [0, 0.8, 1.25, np.inf])[0].min() > 5
    assert not any(appliances[-1].behind_gap for appliances in fed)


def test_the_soak_draws_the_households_that_published_figures_rest_on():
    for key, (families, rms_counts) in HOUSEHOLDS.items():
        dice = CHAIN.dice(Purpose.SOAK, 10.0, key)
        circuit = household_circuit(dice)
        assert " ".join(appliance.family for appliance in circuit.appliances) == families
        assert CHAIN.capture(circuit, dice).counts.std() == pytest.approx(rms_counts, rel=1e-4)


def test_purposes_never_share_a_random_stream():
    assert len({CHAIN.dice(purpose, 1, 0).rng.random() for purpose in Purpose}) == len(Purpose)


def test_a_training_set_resumes_mends_itself_and_is_the_same_on_any_number_of_workers(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "_SHARD_CAPTURES", 5)
    paths = shards.simulate_shards(BranchCircuits(CHAIN, True), 15, tmp_path, workers=2)
    contents, kept = [path.read_bytes() for path in paths], paths[0].stat().st_mtime_ns
    paths[1].unlink()
    paths[2].write_bytes(contents[2][:9000] + bytes(16) + contents[2][9016:])

    assert shards.simulate_shards(BranchCircuits(CHAIN, True), 15, tmp_path, workers=1) == paths
    assert [path.read_bytes() for path in paths] == contents and paths[0].stat().st_mtime_ns == kept

    (other,) = shards.simulate_shards(BranchCircuits(replace(CHAIN, seed=8), True), 5, tmp_path)
    assert list(tmp_path.iterdir()) == [other] and other.read_bytes() != contents[0]
    assert [each.counts.shape for each in shards.read_shard(other.read_bytes()).captures] == [(16_000, 1)] * 5


@given(rate_hz=st.integers(5000, 250_000), recorded_hz=st.sampled_from([None, 4000]))
@example(rate_hz=15_360, recorded_hz=None)
def test_a_capture_has_all_its_samples_at_any_rate(rate_hz, recorded_hz):
    rate_hz -= rate_hz % 100 if recorded_hz else 0
    chain = replace(
        CHAIN, rate_hz=rate_hz, window_frames=50, sensor=replace(CHAIN.sensor, recorded_hz=recorded_hz)
    )
    dice = chain.dice(Purpose.EXAMPLE, 350 / rate_hz, 0)
    heater = Appliance("heater", FAMILIES["heater"].build(dice, 5))
    assert len(chain.capture(Circuit(draw_supply(dice), [heater], dice.duration_s), dice).counts) == 350
