"""``validate`` and ``train`` from cold, beside MNE's mere reading and filtering; and a refit.

python benchmarks/offline.py FOLDER_OF_63_PEOPLE
"""

import io
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from synthetic import PROGRAM, row

from bci_online.decoders.model_file import load_model, write_model
from bci_online.eeg.channels import DEFAULT_CHANNELS
from bci_online.eeg.features import covariance
from bci_online.threads import one_thread

READ = """
import mne, pathlib, sys
for path in pathlib.Path(sys.argv[1]).glob("*/*.edf"):
    mne.io.read_raw(path, preload=True).filter(8, 30, method="iir")
"""
COMMANDS = {  # each with its limit, in multiples of MNE's time
    "validate": 1.5,
    "validate --decoder windowed-sp-mdm": 1.5,
    "train --channels all": 3,
}


def seconds(*command):
    started = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def refits():
    model, random = load_model("starter").for_learning(), np.random.default_rng(0)

    def trials(count):
        shape = (count, len(model.features.segments), len(DEFAULT_CHANNELS), 60)
        return covariance(random.normal(size=shape)), np.arange(count) % 2

    model = model.calibrate(model.in_order(DEFAULT_CHANNELS), *trials(20))
    for n_seen in range(40, 5001, 20):
        block, started = trials(20), time.perf_counter()
        model = model.update(*block)
        took = 1000 * (time.perf_counter() - started)
        if limit := {500: 100, 5000: 1000}.get(n_seen):
            write_model(model, file := io.BytesIO())
            size = file.tell() / 1e6
            row(f"A refit after {n_seen} trials, with a file of {size:.0f} MB", took, "ms", limit)


if __name__ == "__main__":
    data = sys.argv[1]
    print(f"MNE reads and filters in {(peer := seconds(sys.executable, '-c', READ, data)):.1f} s")
    for words, limit in COMMANDS.items():
        with tempfile.TemporaryDirectory() as scratch:
            flags = (data, "--events", "left=T1,right=T2", "--out", Path(scratch, "out"))
            took = seconds(*PROGRAM, *words.split(), *flags)
        row(f"{words}: {took:.1f} s, which over MNE's time is", took / peer, "x", limit)
    with one_thread():
        refits()
