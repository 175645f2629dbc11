"""Recordings of any size for the benchmarks, a way to time a command, and a row of results."""

import json
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import psutil

from bci_online.eeg.header import StreamHeader
from bci_online.files import xdf_format as xdf
from bci_online.simulation.simulator import AmplifierModel

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
PROGRAM = [sys.executable, "-m", "bci_online"]
TRIAL_S = 8


def write_recording(path, seconds, n_channels, rate, seed=0):
    """Write an XDF file as LabRecorder would, in half-second chunks, with a cue every 8 s.

    After 48 trials the signal repeats, since making it takes longer than decoding it.
    """
    amplifier = AmplifierModel(rate, n_channels, (), start=0.0, seed=seed)
    labels = np.random.default_rng(seed).permutation(["left", "right"] * 24).tolist()
    trials = []
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        header = StreamHeader.from_xml(amplifier.info("amplifier").as_xml())
        file.write(xdf.file_header() + xdf.stream_header(1, header.xml.replace("-simulated", "")))
        file.write(xdf.stream_header(2, xdf.text_stream_xml("cues", "Markers")))
        for number in range(round(seconds / TRIAL_S)):
            label, start = labels[number % len(labels)], 1000.0 + number * TRIAL_S
            if number < len(labels):
                rest = amplifier.read(2 * rate).values
                amplifier.cue(label)
                trials.append(np.vstack((rest, amplifier.read((TRIAL_S - 2) * rate).values)))
            values = trials[number % len(labels)]
            stamps = start + np.arange(len(values)) / rate
            file.write(xdf.text_sample(2, start + 2, label) + xdf.clock_offset(1, start, 0.0))
            for part in np.array_split(np.arange(len(values)), 2 * TRIAL_S):
                file.write(xdf.numeric_samples(1, "float32", stamps[part], values[part]))
    return path


def row(title, value, unit, limit=None, at_least=None):
    """Print a figure, with its limit and whether that is met."""
    verdict = ""
    if limit is not None:
        verdict = f"at most {limit:g}: {'met' if value <= limit else 'MISSED'}"
    if at_least is not None:
        verdict = f"at least {at_least:g}: {'met' if value >= at_least else 'MISSED'}"
    print(f"{title:66} {value:9.2f} {unit:3} {verdict}", flush=True)


def many_channels(folder, n_channels):
    """Write 16 people with 12 trials each."""
    for seed in range(16):
        write_recording(folder / str(seed) / "eeg.xdf", 96, n_channels, 125, seed + 1)
    return folder


def as_live(replay, target, person, copy=os.link):
    """Make a live session of a replay: with its recording inside it, and a time of its own."""
    shutil.copytree(replay, target, copy_function=copy)
    summary = json.loads((target / "summary.json").read_text(encoding="utf-8"))
    copy(summary.pop("inputs")[0]["path"], target / "eeg.xdf")
    summary |= {"kind": "live", "started": f"2030-01-{target.name[-2:]}T12:00:00+00:00"}
    summary["settings"] |= {"participant": f"P{person}", "group": "AB"[person % 2]}
    (target / "summary.json").unlink()  # it may be a link
    (target / "summary.json").write_text(json.dumps(summary), encoding="utf-8")


def timed(*args, cwd=None, program=PROGRAM):
    """Run a command, and return its seconds and the most memory that it was seen to hold, in MB."""
    start, memory = time.perf_counter(), 0
    process = psutil.Popen([*program, *map(str, args)], stdout=subprocess.DEVNULL, cwd=cwd)
    while process.poll() is None:
        memory = max(memory, process.memory_info().rss)
        time.sleep(0.005)
    if process.returncode:
        sys.exit(f"{args} failed")
    return time.perf_counter() - start, memory / 2**20
