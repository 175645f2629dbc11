"""Let the participant drive your program: start `bci-online run --self-paced --publish` first."""

import json

import pylsl

inlet = pylsl.StreamInlet(pylsl.resolve_byprop("name", "bci-online-decisions")[0])
while True:
    (text,), stamp = inlet.pull_sample()
    print(json.loads(text)["prediction"], flush=True)
