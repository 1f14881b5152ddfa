"""Work at the bench: flashing a board, recording from it, watching it, and waveforms to play into it."""
