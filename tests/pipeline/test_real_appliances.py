"""The detector on other people's recordings of healthy loads, which it was not trained on."""

import numpy as np
import pytest

from arcforge import pipeline
from arcforge.recordings import read_manifests


@pytest.mark.parametrize(("folder", "repeats"), [("appliances-6khz", 1), ("appliances-250khz", 25)])
def test_no_healthy_recording_trips_and_few_windows_are_flagged(
    small_project, real_data, tmp_path, folder, repeats
):
    files = []
    for index, entry in enumerate(read_manifests(real_data / folder / "manifest.csv")):
        recording = entry.load()
        files.append(tmp_path / f"{index}.npy")
        np.save(files[-1], np.tile(recording.samples, repeats))
    detections = pipeline.detect(small_project, files, rate=recording.rate_hz)
    assert not any(detection.tripped for detection in detections)
    assert sum(d.arc_windows for d in detections) <= 0.01 * sum(d.windows for d in detections)
