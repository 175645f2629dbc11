"""The loop that drives a live session or a replay, and saves its results."""
