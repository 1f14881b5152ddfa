from dataclasses import replace

import numpy as np
import pytest

from arcforge.datasets.trips import WideCircuits
from arcforge.simulation.circuit import Appliance, Circuit
from arcforge.simulation.elements import WINDING, Element
from arcforge.simulation.measurement import MeasurementChain, Purpose
from arcforge.simulation.parts import draw_gap, draw_supply, fault_path
from arcforge.simulation.sensor import Sensor
from arcforge.simulation.solver import solve
from arcforge_codegen.description import Adc, Channel

ALONE = MeasurementChain(230.0, 50, 12_500, 125, Adc.of_current(12, 100), Sensor(5000.0, 0.03), seed=3)
BOTH = replace(ALONE, adc=Adc(12, (Channel.current(100), Channel.voltage(500))), divider=Sensor(1e4, 0.3, 1))


def heater(ohms):
    return Appliance("heater", [Element(WINDING, ohms)])


def test_the_voltage_leaves_the_current_as_it_is():
    for number in range(40):
        alone, both = (WideCircuits(chain, True, 0).capture(number) for chain in (ALONE, BOTH))
        assert both.counts.shape == (len(alone.counts), 2)
        np.testing.assert_array_equal(both.counts[:, :1], alone.counts)


def test_the_terminals_sag_by_the_line_and_not_by_the_cable():
    dice = ALONE.dice(Purpose.EXAMPLE, 0.1)
    supply = replace(draw_supply(dice, 1.0), line_ohms=1.0, line_henries=1e-6, cable_ohms=2.0, noise_v=0.0)
    idle, loaded = (solve(Circuit(supply, [heater(ohms)], 0.1), 100_000, dice.rng, True) for ohms in (1e6, 7))
    assert loaded.volts.std() / idle.volts.std() == pytest.approx(0.9, abs=0.002)
    np.testing.assert_allclose(loaded.volts[100:], 9 * loaded.amperes[100:], atol=0.5)


def test_an_arc_next_door_shows_in_the_voltage():
    dice = ALONE.dice(Purpose.EXAMPLE, 0.2)
    supply = replace(draw_supply(dice, 1.0), line_ohms=0.4)
    quiet = Circuit(supply, [heater(1000)], 0.2)
    faulty = Circuit(supply, [heater(1000), fault_path(dice, 300)], 0.2, draw_gap(dice, supply, -1.0), True)
    before, during = (solve(circuit, 100_000, dice.rng, True).volts for circuit in (quiet, faulty))
    assert np.abs(during - before).max() > 50


@pytest.mark.parametrize("any_sensor", [False, True])
def test_both_sensors_have_one_polarity(any_sensor):
    for number in range(20):
        dice = BOTH.dice(Purpose.EXAMPLE, 0.1, number)
        counts = BOTH.capture(Circuit(draw_supply(dice, 1.0), [heater(23)], 0.1), dice, any_sensor).counts
        assert np.corrcoef(counts.T)[0, 1] > 0.95
        assert counts[:, 1].std() * 500 / 2048 == pytest.approx(225, rel=0.1)
