"""Turns a detector description and an int8 `.tflite` into C, and builds that C."""
