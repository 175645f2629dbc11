"""The process that runs sessions, live or replayed, for a window or the terminal."""
