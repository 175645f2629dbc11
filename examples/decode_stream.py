"""Decode a stream in your own script, while another program gives the cues.

bci-online simulate --name amp --cue-every 3       # in place of an amplifier
python examples/decode_stream.py amp amp-markers
"""

import sys

from bci_online.api import Notice, Trial, decode_stream

eeg, markers = sys.argv[1:]
decisions = 0
for event in decode_stream(stream=eeg, markers=markers, calibration_trials=6):
    if isinstance(event, Notice):
        print(event.text)
    elif isinstance(event, Trial) and event.prediction:
        print(f"cued {event.label}, decided {event.prediction}, p = {max(event.probabilities):.2f}")
        decisions += 1
        if decisions == 4:
            break  # ends the session, with all its files written
