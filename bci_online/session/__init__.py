"""The engine, the cue protocol, feedback and scores. No thread, clock, LSL or Qt."""
