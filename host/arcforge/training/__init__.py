"""From recordings to a trained, quantised model."""
