"""The decoders, the frozen model and its file."""
