"""A solver for a three-phase network of switched branches, each of which is R, L and C in series.

Arcs and saturating cores are such branches too, which switch by their own rules. So the nodal matrix is
inverted only when something switches. Each step uses BDF2 companions, as in `circuit`.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

CYCLE_STEPS = 256
RAMP_CYCLES = 2
"""The sources rise over these, so that no core or coil starts with an offset."""

PLAIN, SOURCE, MOTOR, ARC, CORE = range(5)

BRANCH = np.dtype(
    [
        ("kind", "i8"),
        ("start", "i8"),  # node numbers; the one past the last is earth
        ("end", "i8"),
        ("ohms", "f8"),
        ("henries", "f8"),
        ("elastance", "f8"),  # 1 / farads, or 0 for no capacitor
        ("closes", "f8"),  # in cycles
        ("opens", "f8"),  # at the first current zero after this
        ("phase", "i8"),  # of a source. A motor's EMF is that from this phase to the next
        (
            "volts",
            "f8",
        ),  # an arc's burning voltage, a core's knee in V s, or a motor's share of the supply's EMF
        ("remanence", "f8"),  # a core's flux until it closes
    ]
)

STRIKE = np.dtype(
    [
        ("after", "f8"),  # in cycles: the gap holds until then,
        ("rest", "f8"),  # and for so long after the strike before
        ("volts", "f8"),  # at which it then breaks down
        ("burns", "f8"),  # it goes out at the first current zero after so long,
        ("quenched", "f8"),  # or is blown out after so long
    ]
)

_LEAKAGE_SIEMENS = 1e-7
_SLIP = 0.25  # the share of its speed that a motor has lost when its EMF is gone


@njit(cache=True, nogil=True)
def _impedances(branches: NDArray[np.void], siemens: NDArray[np.float64], nodes: int) -> NDArray[np.float64]:
    matrix = _LEAKAGE_SIEMENS * np.eye(nodes + 1)
    for b in range(len(branches)):
        start, end = branches[b].start, branches[b].end
        matrix[start, start] += siemens[b]
        matrix[end, end] += siemens[b]
        matrix[start, end] -= siemens[b]
        matrix[end, start] -= siemens[b]
    return np.ascontiguousarray(np.linalg.inv(matrix[:nodes, :nodes].copy()))


@njit(cache=True, nogil=True, fastmath=True)
def solve(
    branches: NDArray[np.void],
    strikes: NDArray[np.void],
    emf: NDArray[np.float64],
    drawn: NDArray[np.float64],
    gains: NDArray[np.float64],
    hz: float,
    coasting_cycles: float,
    probes: NDArray[np.int64],
) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """Each step's currents in the `probes` and voltages at their starts; and each strike's start and end.

    `emf` is a cycle of the three sources, and `drawn` a cycle of the current that leaves each node while
    they are connected, times that cycle's entry of `gains`, which has one more than there are cycles.
    An arc takes the `strikes` in turn. Once the sources open, a motor's EMF decays over `coasting_cycles`.
    """
    count, nodes, step_s = len(branches), drawn.shape[1], 1 / (hz * CYCLE_STEPS)
    steps = (len(gains) - 1) * CYCLE_STEPS
    result, burnt = np.zeros((steps, 2 * len(probes)), np.float32), np.full((len(strikes), 2), np.inf)
    starts, ends, kinds = np.empty(count, np.uint32), np.empty(count, np.uint32), np.empty(count, np.int64)
    inductive, capacitive, closed_siemens = np.empty(count), np.empty(count), np.empty(count)
    for b in range(count):
        branch = branches[b]
        starts[b], ends[b], kinds[b] = branch.start, branch.end, branch.kind
        inductive[b], capacitive[b] = branch.henries / step_s, branch.elastance * step_s / 1.5
        closed_siemens[b] = 1 / (branch.ohms + 1.5 * inductive[b] + capacitive[b])
    is_switched = np.array([b.kind != PLAIN or b.closes > 0 or b.opens < np.inf for b in branches])
    switched, siemens = np.flatnonzero(is_switched), np.where(is_switched, 0.0, closed_siemens)
    amps, earlier_amps, charge_v, earlier_charge_v = np.zeros((4, count))
    driving_v, behind_v, flux = np.zeros(count), np.zeros(count), np.array([b.remanence for b in branches])
    volts, injected = np.zeros(nodes + 1), np.zeros(nodes + 1)
    impedances, strike, lost_at = _impedances(branches, siemens, nodes), 0, np.inf

    for step in range(steps):
        now, angle, changed = step / CYCLE_STEPS, step % CYCLE_STEPS, False
        ramp = 1.0 if now >= RAMP_CYCLES else 0.5 - 0.5 * math.cos(math.pi * now / RAMP_CYCLES)
        for b in switched:  # type: ignore[assignment]
            branch, was_on = branches[b], siemens[b] > 0
            across, at_zero = volts[starts[b]] - volts[ends[b]], amps[b] * earlier_amps[b] <= 0
            is_on = now >= branch.closes and (now < branch.opens or (was_on and not at_zero))
            if kinds[b] == SOURCE:
                driving_v[b] = ramp * emf[angle, branch.phase]
                lost_at = lost_at if is_on or not was_on else min(lost_at, now)
            elif kinds[b] == MOTOR:
                left, place = 1.0, angle
                if now > lost_at:
                    left = math.exp((lost_at - now) / coasting_cycles)
                    lag = _SLIP * (now - lost_at - coasting_cycles * (1 - left))
                    place = int((now - lag) * CYCLE_STEPS) % CYCLE_STEPS
                line_v = emf[place, branch.phase] - emf[place, (branch.phase + 1) % 3]
                driving_v[b] = -ramp * left * branch.volts * line_v
            elif kinds[b] == CORE:
                if is_on:
                    flux[b] += step_s * (across - branch.ohms * amps[b])
                if was_on and amps[b] * flux[b] < 0:
                    is_on, flux[b] = False, math.copysign(0.999 * branch.volts, flux[b])
                else:
                    is_on = is_on and (was_on or abs(flux[b]) > branch.volts)
            elif kinds[b] == ARC and was_on:
                is_on = now < burnt[strike, 0] + strikes[strike].quenched
                if is_on and amps[b] * driving_v[b] >= 0:  # Its current has passed through zero.
                    is_on, driving_v[b] = now < burnt[strike, 0] + strikes[strike].burns, -driving_v[b]
                if not is_on:
                    burnt[strike, 1], strike = now, strike + 1
            elif kinds[b] == ARC:
                is_on = strike < len(strikes) and now >= strikes[strike].after
                is_on = is_on and (strike == 0 or now >= burnt[strike - 1, 1] + strikes[strike].rest)
                if is_on := is_on and abs(across) > max(strikes[strike].volts, branch.volts):
                    burnt[strike, 0], driving_v[b] = now, -math.copysign(branch.volts, across)
            if is_on != was_on:
                siemens[b], changed = closed_siemens[b] if is_on else 0.0, True
                amps[b] = earlier_amps[b] = 0.0
        if changed:
            impedances = _impedances(branches, siemens, nodes)

        cycle = step // CYCLE_STEPS
        gain = gains[cycle] + (gains[cycle + 1] - gains[cycle]) * angle / CYCLE_STEPS
        gain *= ramp if now < lost_at else 0.0
        for node in range(nodes):
            injected[node] = -gain * drawn[angle, node]
        for b in range(count):
            held_v = (2 * charge_v[b] - 0.5 * earlier_charge_v[b]) / 1.5
            behind_v[b] = driving_v[b] + inductive[b] * (2 * amps[b] - 0.5 * earlier_amps[b]) - held_v
            earlier_charge_v[b], charge_v[b] = charge_v[b], held_v
        for b in range(count):
            injected[starts[b]] -= siemens[b] * behind_v[b]
            injected[ends[b]] += siemens[b] * behind_v[b]
        for node in range(nodes):
            total = 0.0
            for other in range(nodes):
                total += impedances[node, other] * injected[other]
            volts[node] = total
        for b in range(count):
            earlier_amps[b], amps[b] = amps[b], siemens[b] * (volts[starts[b]] - volts[ends[b]] + behind_v[b])
            charge_v[b] += capacitive[b] * amps[b]
        for n in range(len(probes)):
            result[step, n], result[step, len(probes) + n] = amps[probes[n]], volts[starts[probes[n]]]
    return result, burnt
