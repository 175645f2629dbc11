"""From raw samples to epochs: channels, units, time, filters and signal quality."""
