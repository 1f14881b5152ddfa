"""Waveforms for a signal generator that drives the board's ADC pin in place of a sensor."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from arcforge.bench.waveform_files import write_timed_csv, write_wav
from arcforge.errors import InputError
from arcforge.files import write_file
from arcforge.recordings.manifest import as_cell
from arcforge_hil import connect

INDEX = "waveforms.csv"
ADC_REFERENCE_V = 3.3


def export_waveforms(
    device_json: Path,
    waveforms: Iterable[tuple[str, NDArray[np.int16]]],
    folder: Path,
    zero_counts: Sequence[int],
) -> int:
    """Write each titled array of counts into the new or empty `folder`, and return how many there were.

    The CSV has the volts at the pin. The WAV's full scale is each channel's, from that channel's zero.
    The index says what the host build decides on each, from a fresh state.
    """
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder}: it is not empty; choose a new folder")
    rows = []
    with connect(device_json, "host") as device:
        build = device.build
        names = [f"CH{number + 1} (V)" for number in range(build.channels)]
        readings_per_code = [1 / 16 if each.bipolar else 1 / 8 for each in build.inputs]
        for number, (title, counts) in enumerate(waveforms, 1):
            windows = device.run(counts)
            if not len(windows):
                raise InputError(f"{title}: it is shorter than one window of the detector")
            stem = f"{number:03}-{re.sub(r'[^a-z0-9.]+', '-', title.lower()).strip('-.')[:60]}"
            full_range = counts.reshape(len(counts), -1) << (16 - build.adc_bits)
            write_wav(folder / f"{stem}.wav", full_range, build.rate_hz, build.full_scale)
            volts = (full_range * readings_per_code + zero_counts).clip(0, 4095) * ADC_REFERENCE_V / 4096
            write_timed_csv(folder / f"{stem}.csv", volts.round(6), build.rate_hz, names)

            trip_s = (windows.tripped.argmax() + 1) * build.window_frames / build.rate_hz
            label = "" if build.trips else build.classes[windows.labels[0]]
            duration_s = len(counts) / build.rate_hz
            rows.append(
                [stem, as_cell(title), duration_s, trip_s if windows.tripped[-1] else "", as_cell(label)]
            )

    index = io.StringIO()
    csv.writer(index).writerows([["name", "title", "duration_s", "trip_time_s", "first_label"], *rows])
    write_file(folder / INDEX, index.getvalue())
    return len(rows)
