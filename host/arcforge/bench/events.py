"""The events that a feeder monitor's board reports, and the last one's record as a COMTRADE file."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from arcforge.bench.capturing import Row
from arcforge.bench.waveform_files import write_comtrade
from arcforge.errors import InputError
from arcforge.evaluation.events import PHASES, Event
from arcforge.files import require_new
from arcforge_codegen.description import Detector
from arcforge_codegen.front_ends.event import (
    CYCLE_POINTS,
    CYCLES_AFTER_TRIGGER,
    LEAD_CYCLES,
    POINT_RAIL,
    EventFrontEnd,
)
from arcforge_hil import Device, DeviceError, EventLog, LiveEvent

_RECORD_POINTS = (LEAD_CYCLES + CYCLES_AFTER_TRIGGER) * CYCLE_POINTS
_DOWNLOADS = 3


def _front_end(detector: Detector) -> EventFrontEnd:
    if not isinstance(detector.front_end, EventFrontEnd):
        raise InputError("only a feeder monitor reports events, and this project has none")
    return detector.front_end


def _event(live: LiveEvent, detector: Detector) -> Event:
    """Its time counts from the board's reset."""
    front_end = _front_end(detector)
    judged_s = live.windows * front_end.window_frames / front_end.rate_hz
    start_s = judged_s - live.age_points / front_end.point_rate_hz
    return Event.of(detector, start_s, live.label, live.confidence_percent, live.unfamiliar, live.phase)


def _counts(log: EventLog) -> str:
    counts = zip(PHASES, log.incipient, strict=True)
    return ", ".join(
        f"{count} on {f'phase {phase}' if phase else 'the feeder'}" for phase, count in counts if count
    )


class EventNews:
    """What has been reported of a board's events since its last reset."""

    def __init__(self, detector: Detector) -> None:
        self._detector, self._seen, self._alarms, self._counts = detector, 0, frozenset[str](), ""

    def catch_up(self, device: Device) -> Iterator[str]:
        log = device.events(self._seen)
        if missed := log.total - len(log.events) - self._seen:
            yield f"missed {missed} events"
        yield from (f"event at {_event(live, self._detector)}" for live in log.events)
        if _counts(log) != self._counts:
            yield f"incipient faults since reset: {_counts(log)}"
        yield from (f"ALARM: {alarm}" for alarm in sorted(log.alarms - self._alarms))
        if self._alarms and not log.alarms:
            yield "alarm acknowledged"
        self._seen, self._alarms, self._counts = log.total, log.alarms, _counts(log)


def capture_event(device: Device, detector: Detector, path: Path, row: Row | None = None) -> Event:
    """Write the board's last record to the new `path`, a .cfg, and the .dat beside it."""
    front_end = _front_end(detector)
    if path.suffix.lower() != ".cfg":
        raise InputError(f"{path}: an event's record is a COMTRADE file, so its name must end in .cfg")
    require_new(path)
    require_new(path.with_suffix(".dat"))
    if row:
        row.check()
    for _ in range(_DOWNLOADS):
        if not (log := device.events()).events:
            raise DeviceError(f"{device.name} has seen no event since its reset, so it holds no record")
        points = device.event_record(_RECORD_POINTS)
        if device.events().total == log.total:
            break
    else:
        raise DeviceError(f"on {device.name}, each record was replaced by the next before it had been read")
    event = _event(log.events[-1], detector)
    board_s = device.status().windows * front_end.window_frames / front_end.rate_hz
    triggered = datetime.now() - timedelta(seconds=board_s - event.start_s)
    spans = dict(zip(front_end.trace_channels, front_end.trace_full_scale, strict=True))
    is_voltage = front_end.voltages + front_end.residual_voltage
    channels = [
        (channel.name, "V" if n in is_voltage else "A", spans[n] / POINT_RAIL)
        for n, channel in enumerate(detector.adc.channels)
    ]
    started = triggered - timedelta(seconds=LEAD_CYCLES / front_end.mains_hz)
    write_comtrade(path, points, channels, front_end.point_rate_hz, front_end.mains_hz, (started, triggered))
    if row:
        row.add(path, [name for name, _, _ in channels])
    return event
