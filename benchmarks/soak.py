"""A long live session at 256 channels and 2 kHz: lost samples and growth in memory.

python benchmarks/soak.py [--minutes 15]      # writes 2 MB a second to the temporary folder
"""

import argparse
import csv
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import pylsl
from synthetic import PROGRAM, row

from bci_online.devices.confine import confine_to_this_machine
from bci_online.eeg.inputs import Samples
from bci_online.files.recording import open_recording
from bci_online.session.settings import Settings
from bci_online.simulation.simulator import AmplifierModel

RATE, N_CHANNELS, CHUNK = 2000, 256, 40

parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
parser.add_argument("--minutes", type=float, default=15)
total = round(parser.parse_args().minutes * 60) * RATE
confine_to_this_machine()
amplifier = AmplifierModel(RATE, N_CHANNELS, (), start=0.0)
values = np.ascontiguousarray(amplifier.read(21 * RATE).values)
eeg = pylsl.StreamOutlet(amplifier.info("amplifier"))
cues = pylsl.StreamOutlet(pylsl.StreamInfo("cues", "Markers", 1, 0, "string", "cues"))

with tempfile.TemporaryDirectory() as folder:
    flags = ("--markers", "cues", "--learn", "--publish", "--headless", "--out", "out")
    command = [*PROGRAM, "run", *flags]
    session = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    eeg.wait_for_consumers(60)
    start, memory = pylsl.local_clock(), []
    session.cpu_percent()
    for first in range(0, total, CHUNK):
        chunk = values[first % len(values) :][:CHUNK]
        chunk[:, -1] = np.arange(first, first + CHUNK)  # the last channel counts the samples
        stamp = start + (first + CHUNK - 1) / RATE
        time.sleep(max(0, stamp - pylsl.local_clock()))
        eeg.push_chunk(chunk, stamp)
        if first % (4 * RATE) == 2 * RATE:
            cues.push_sample([("left", "right")[first // (4 * RATE) % 2]], stamp)
        if first >= 60 * RATE and first % RATE == 0:
            memory.append(session.memory_info().rss / 2**20)
    cpu = session.cpu_percent()
    time.sleep(0.5)
    session.send_signal(signal.SIGINT)
    session.wait()
    with Path(folder, "out", "predictions.csv").open(encoding="utf-8") as file:
        models = [trial["model"] for trial in csv.DictReader(file) if trial["prediction"]]
    inputs = open_recording(Path(folder, "out")).inputs(Settings())
    counter = np.concatenate(
        [one.values[:, -1].copy() for one in inputs if isinstance(one, Samples)]
    )

lost = total - np.sum(counter[:total] == np.arange(len(counter[:total])))
row(f"Samples lost or out of place, of {total}", lost, "", 0)
row(
    f"Trials decided, by {len(set(models))} models",
    len(models),
    "",
    at_least=total // RATE // 4 - 13,
)
row("CPU, of one core", cpu, "%")
for number, part in enumerate(np.array_split(memory, 7), 1):
    row(f"Median memory in seventh {number}, after the first minute", np.median(part), "MB")
row("The most memory beyond that after a minute", max(memory) - memory[0], "MB", memory[0] // 10)
