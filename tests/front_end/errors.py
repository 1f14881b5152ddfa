"""The fixed-point features' error. `python -m front_end.errors`, run in tests/, prints it."""

from functools import cache

import numpy as np

from arcforge.simulation.examples import simulate_load
from arcforge.simulation.measurement import MeasurementChain
from arcforge.simulation.sensor import Sensor
from arcforge_codegen.description import Adc
from arcforge_codegen.front_ends.half_cycle import FEATURE_GROUPS, HalfCycleFrontEnd
from arcforge_codegen.host import HostFrontEnd, compile_for_host
from front_end.reference import half_cycle_features, mode_features, vmd_modes

FRONT_END = HalfCycleFrontEnd(50_000, 50, 12)
CHAIN = MeasurementChain(230.0, 50, 50_000, 500, Adc.of_current(12, 100.0), Sensor(15_000.0, 0.03), seed=0)
AMPS = {"near silence": 0.05, "1 A": 1, "16 A": 16, "clipped": 150}

vmd_code = cache(lambda vmd: compile_for_host(vmd.sources()))
host_front_end = cache(HostFrontEnd)


def device_vmd(block, vmd):
    scratch, features = np.zeros(4 * vmd.length, np.int32), np.zeros((vmd.modes, 6), np.int16)
    scratch[: vmd.length] = block
    vmd_code(vmd).arcforge_vmd_features(scratch.ctypes, features.ctypes)
    return features


def streams(amps):
    for key, family in enumerate(["heater", "vacuum-cleaner", "dimmer", "computer"]):
        yield simulate_load(CHAIN, family, amps, 0.3, 0.15, key)


def block_errors(amps):
    """Of the VMD block alone, on blocks of the current itself and of its change over a cycle."""
    vmd, errors = FRONT_END.vmd, []
    for counts in streams(amps):
        for signal in (counts[1000:], counts[1000:] - counts[:-1000]):
            for block in signal[:12_800].reshape(-1, vmd.length)[::4]:
                if np.ptp(block):
                    errors.append(device_vmd(block, vmd) - mode_features(*vmd_modes(1.0 * block, vmd)))
    return np.abs(np.concatenate(errors))


def row_errors(amps):
    """Of the whole front end, by group of features; each in standard deviations of that feature."""
    device = np.concatenate([host_front_end(FRONT_END).features(counts) for counts in streams(amps)])
    exact = np.concatenate([half_cycle_features(counts, FRONT_END) for counts in streams(amps)])
    errors = np.abs(device - exact) / _deviations()
    groups = FEATURE_GROUPS | {"modes": FRONT_END.vmd.feature_names}
    return {group: errors[:, np.isin(FRONT_END.feature_names, names)] for group, names in groups.items()}


@cache
def _deviations():
    rows = [host_front_end(FRONT_END).features(counts) for amps in AMPS.values() for counts in streams(amps)]
    return np.concatenate(rows).std(axis=0)


if __name__ == "__main__":
    for title, amps in AMPS.items():
        worst = block_errors(amps).max(axis=0)
        print(f"{title}: VMD block, worst: amplitudes {worst[[0, 1, 4]].max() * 6.02 / 256:.2f} dB, ", end="")
        print(
            f"share {worst[3] * 3.01 / 256:.2f} dB, crossings {worst[2]:.0f}, centre {worst[5] / 65536:.1e}"
        )
        for group, errors in row_errors(amps).items():
            print(f"  {group:12} median {np.median(errors):.4f}  95% {np.quantile(errors, 0.95):.3f}")
