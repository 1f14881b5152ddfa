"""ADC counts as files."""

import csv
import io
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from arcforge.files import replacing, write_file
from arcforge.recordings.arrays import WAV_SCALE_COMMENT
from arcforge.recordings.manifest import as_cell

_ROWS_AT_ONCE = 1 << 18


def write_timed_csv(path: Path, values: NDArray[np.float64], rate_hz: int, names: Sequence[str]) -> None:
    """A column of seconds, and then `(frames, channels)` values."""
    import polars

    table = polars.DataFrame(np.column_stack([np.arange(len(values)) / rate_hz, values]), orient="row")
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(["Time (s)", *map(as_cell, names)])
        for part in table.select(polars.all().round_sig_figs(12)).iter_slices(_ROWS_AT_ONCE):
            file.write(part.write_csv(include_header=False))


def write_comtrade(
    path: Path,
    codes: NDArray[np.int16],
    channels: Sequence[tuple[str, str, float]],
    rate_hz: float,
    mains_hz: float,
    times: tuple[datetime, datetime],
) -> None:
    """IEEE C37.111-1999, in ASCII. A channel is a name, a unit and a step. `times` are start and trigger."""
    config = [
        "arcforge,feeder monitor,1999",
        f"{len(channels)},{len(channels)}A,0D",
        *(
            f"{number},{name.replace(',', ' ')},,,{unit},{step:.10g},0,0,-32767,32767,1,1,P"
            for number, (name, unit, step) in enumerate(channels, 1)
        ),
        *(f"{mains_hz:g}", "1", f"{rate_hz:g},{len(codes)}"),
        *(f"{time:%d/%m/%Y,%H:%M:%S.%f}" for time in times),
        *("ASCII", "1"),
    ]
    rows = [
        ",".join(map(str, (n + 1, round(1e6 * n / rate_hz), *row))) for n, row in enumerate(codes.tolist())
    ]
    for file, lines in ((path.with_suffix(".dat"), rows), (path, config)):
        write_file(file, "".join(f"{line}\r\n" for line in lines).encode())


def write_wav(path: Path, codes: NDArray[np.integer], rate_hz: int, full_scale: Sequence[float]) -> None:
    """16-bit `(frames, channels)` codes, with a comment that says what each channel's full scale is."""
    import soundfile

    # In memory, because libsndfile does not say why a write failed.
    wav = io.BytesIO()
    with soundfile.SoundFile(wav, "w", rate_hz, codes.shape[1], "PCM_16", format="WAV") as file:
        file.write(codes)
        # Set last, it follows the samples, and a generator that expects the plain header finds it.
        file.comment = " ".join([WAV_SCALE_COMMENT, *map(str, full_scale)])
    write_file(path, wav.getvalue())
