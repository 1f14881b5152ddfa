"""Reading captures, and the manifests that make data sets of them. See docs/formats.md."""

from arcforge.recordings.amperes import load_amperes, stream_amperes
from arcforge.recordings.duplicates import check_duplicates
from arcforge.recordings.mains import mains_frequency
from arcforge.recordings.manifest import Entry, read_manifests
from arcforge.recordings.recording import Recording, channel_names, load, stream
from arcforge.recordings.sensors import load_sensors, stream_sensors

__all__ = [
    "Entry",
    "Recording",
    "channel_names",
    "check_duplicates",
    "load",
    "load_amperes",
    "load_sensors",
    "mains_frequency",
    "read_manifests",
    "stream",
    "stream_amperes",
    "stream_sensors",
]
