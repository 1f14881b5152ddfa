"""What both papers need to know about a user's recordings."""

import math
from collections.abc import Sequence

import numpy as np

from arcforge.progress import track
from arcforge.recordings import Recording, mains_frequency
from arcforge.recordings.mains import SAMPLED_FOR_MAINS, commonest_nominal_hz
from arcforge_codegen.description import Adc

_ADC_BITS = 12
_HEADROOM = 1.25


def nominal_mains_hz(recordings: Sequence[Recording]) -> int:
    """50 or 60, as most of the recordings that show it have."""
    sampled = recordings[:: math.ceil(len(recordings) / SAMPLED_FOR_MAINS)]
    found = (
        mains_frequency(one.samples, one.rate_hz) for one in track(sampled, "Finding the mains", len(sampled))
    )
    return commonest_nominal_hz(found)


def fitted_adc(recordings: Sequence[Recording]) -> Adc:
    """A converter that spans the largest sample, whatever unit the files are in."""
    peak = max(float(np.abs(one.samples).max()) for one in recordings)
    return Adc.of_current(_ADC_BITS, _HEADROOM * peak or 1.0)
