"""A 25 kV cable feeder and six kinds of event on it, as the current at its head."""

SUB_CYCLE, MULTI_CYCLE, NORMAL, INRUSH, CONSTANT_IMPEDANCE, CAPACITOR = range(6)
CLASSES = (
    "sub-cycle-incipient",
    "multi-cycle-incipient",
    "normal",
    "transformer-inrush",
    "constant-impedance",
    "capacitor-switching",
)

RATE_HZ = 10_000
MAINS_HZ = 60
RECORD_FRAMES = 1280
"""Two cycles before an event, the longest incipient fault, and over a cycle to show that it cleared."""
ADC_BITS = 12
FULL_SCALE_A = 5000.0
NOISE_LEVELS_DB = (None, 25, 20, 15)
