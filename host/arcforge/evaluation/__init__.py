"""Running a finished detector: on files, against the emulator, and through a standard's tests."""
