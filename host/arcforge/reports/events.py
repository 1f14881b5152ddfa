"""The pictures of `detect --explain` for a feeder monitor."""

import numpy as np
from numpy.typing import NDArray

from arcforge.evaluation.events import Monitoring
from arcforge.reports.plots import CHANNEL_COLOURS, new_figure, png_bytes, set_title
from arcforge_codegen.front_ends.event import CYCLES_AFTER_TRIGGER, LEAD_CYCLES, EventFrontEnd


def event_picture(result: Monitoring, window: int, counts: NDArray[np.int16]) -> bytes:
    """Each kind of channel over the record that ended in that window, and each class's score."""
    detector, event, front_end = result.detector, result.events[window], result.detector.front_end
    assert isinstance(front_end, EventFrontEnd)
    kinds = {
        "currents": front_end.currents,
        "residual current": front_end.residual_current,
        "voltages": front_end.voltages,
        "residual voltage": front_end.residual_voltage,
    }
    kinds = {name: channels for name, channels in kinds.items() if channels}
    trigger, cycle = event.start_s * front_end.rate_hz, front_end.cycle_frames
    frames = np.arange(
        max(int(trigger - LEAD_CYCLES * cycle), 0), int(trigger + CYCLES_AFTER_TRIGGER * cycle)
    )
    frames = frames[frames < result.frames]
    values = counts[frames] * detector.adc.units_per_count
    figure, (*plots, scores) = new_figure(len(kinds) + 1, 1.8, width=11)
    set_title(plots[0], f"{result.file}: at {event}")
    for plot, (name, channels) in zip(plots, kinds.items(), strict=True):
        plot.set_prop_cycle(color=CHANNEL_COLOURS)
        lines = plot.plot(frames / front_end.rate_hz, values[:, channels], linewidth=0.7)
        names = [_plain(detector.adc.channels[channel].name) for channel in channels]
        plot.legend(lines, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        plot.axvline(event.start_s, color="black", linestyle=":", linewidth=1)
        plot.set(ylabel=name, xmargin=0)
    plots[-1].set_xlabel("seconds")
    colours = [CHANNEL_COLOURS[name == event.label] for name in detector.classes]
    lowest = np.iinfo(np.int8).min
    heights = result.scores[window].astype(int) - lowest
    scores.barh(list(map(_plain, detector.classes)), heights, left=lowest, color=colours)
    scores.set(xlabel="score", xlim=(lowest, -lowest))
    return png_bytes(figure)


def _plain(name: str) -> str:
    return name.replace("$", r"\$").lstrip("_")
