"""Recordings long enough for a trigger to find and frame the event in each."""

from arcforge.simulation.feeder import RECORD_FRAMES
from arcforge.simulation.feeder.recordings import CYCLE_FRAMES, RecordingSet
from arcforge_codegen.description import Adc

FRAMES_BEFORE_TRIGGER = 2 * CYCLE_FRAMES


def live_streams(count: int, adc: Adc, seed: int) -> RecordingSet:
    """Three windows each, with the event at any place among a window's frames."""
    first = 3 * CYCLE_FRAMES
    return RecordingSet(count, 3 * RECORD_FRAMES, range(first, first + RECORD_FRAMES), adc, seed)
