"""Decision latency, CPU and memory of a live session, beside a script on mne-lsl and pyRiemann.

    python benchmarks/latency.py [--seconds 90] [--windows] [--send] [--beside DIR]
    python benchmarks/latency.py [--seconds 90] --decoders | --all-channels

Each program is a separate process with one BLAS thread, timed from outside: from the push of the
chunk that completes an epoch to the decision's arrival on an inlet. Ours records and predicts 16
sliding windows a second meanwhile. The amplifier sends 64 channels at 500 Hz in chunks of 20 ms,
with a cue every 0.29 s, so the epochs overlap. --windows adds a run with both windows open (it
needs a display). --decoders times every decoder instead, decoding 8, 64 and 256 channels.
--send adds a run that sends by UDP, and --beside one of another checkout. --all-channels trains
on 256 channels and decodes them all, with those cues and with one every 4 s.
"""

import argparse
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pylsl
from synthetic import ONE_THREAD, PROGRAM, many_channels, row, timed

from bci_online.devices.confine import confine_to_this_machine
from bci_online.simulation.participant import cap_labels
from bci_online.simulation.simulator import AmplifierModel

RATE, CHUNK, CUE_EVERY = 500, 10, 0.29
WARM_UP_S = 12  # covers the calibration
OURS = [*PROGRAM, "run", "--stream", "amplifier", "--markers", "cues", "--publish"]
PEER = [sys.executable, str(Path(__file__).with_name("latency_peer.py"))]
DECODERS = ("windowed-sp-mdm", "sp-mdm", "mdm", "tangent", "spd-mani-net", "spd-mani-net-reg")


def measure(title, command, seconds, folder, n_channels=64, env=None, cue_every=CUE_EVERY):
    """Feed a program, and print and return what it takes."""
    amplifier = AmplifierModel(RATE, n_channels, (), start=0.0)
    signal = amplifier.read(20 * RATE).values
    eeg = pylsl.StreamOutlet(amplifier.info("amplifier"))
    cues = pylsl.StreamOutlet(pylsl.StreamInfo("cues", "Markers", 1, 0, "string", "cues"))
    process = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, env=env)
    try:
        inlet = pylsl.StreamInlet(
            pylsl.resolve_byprop("name", "bci-online-decisions")[0], recover=False
        )
        inlet.open_stream()
        eeg.wait_for_consumers(60), cues.wait_for_consumers(60)
        pushes, arrivals, sending = [], [], threading.Event()

        def listen():
            while not sending.is_set():
                if stamp := inlet.pull_sample(0.2)[1]:
                    arrivals.append((stamp, pylsl.local_clock()))

        (listener := threading.Thread(target=listen)).start()
        start, n_cues = pylsl.local_clock(), 0
        for first in range(0, round((WARM_UP_S + seconds) * RATE), CHUNK):
            if first == WARM_UP_S * RATE:
                process.cpu_percent()
            if first >= (3 + n_cues * cue_every) * RATE:
                n_cues += 1
                cues.push_sample(
                    [("left", "right")[n_cues % 2]], start + (first + n_cues % CHUNK) / RATE
                )
            stamp = start + (first + CHUNK - 1) / RATE
            chunk = signal[first % len(signal) :][:CHUNK]
            time.sleep(max(0, stamp - pylsl.local_clock()))
            pushes.append(pylsl.local_clock())
            eeg.push_chunk(chunk, stamp)
        cpu, memory = process.cpu_percent(), process.memory_info().rss / 2**20
        sending.set()
        listener.join()
    finally:
        for one in (*process.children(), process):
            one.kill()
        process.wait()
    stamps, arrived = np.transpose(arrivals)
    chunks = np.rint((stamps - start) * RATE).astype(int) // CHUNK
    waits = 1000 * (arrived - np.take(pushes, chunks))
    delays = waits[stamps > start + WARM_UP_S]
    figures = np.array([np.median(delays), np.percentile(delays, 99), cpu, memory, waits.max()])
    line = "{:32} median {:6.2f} ms  p99 {:6.2f} ms  CPU {:5.1f}%  {:4.0f} MB"
    print(line.format(title, *figures), f" {len(delays)} decisions", flush=True)
    return figures


def every_decoder(seconds, folder):
    for n_channels in (8, 64, 256):
        people = many_channels(Path(folder, f"people-{n_channels}"), n_channels)
        channels = ("--channels", ",".join(cap_labels(n_channels)))
        for decoder in DECODERS:
            timed(
                "train", people, "--decoder", decoder, *channels, "--out", model := people / decoder
            )
            command = [*OURS, "--headless", "--model", str(model), *channels]
            measure(f"{decoder}, {n_channels} channels", command, seconds, folder, n_channels)
            model.unlink()


def all_channels(seconds, folder):
    people, channels = many_channels(Path(folder, "people"), 256), ("--channels", "all")
    for decoder in ("sp-mdm", "windowed-sp-mdm"):
        model = Path(folder, decoder)
        took, _ = timed("train", people, "--decoder", decoder, *channels, "--out", model)
        row(f"train {decoder}, 16 people of 12 trials", took, "s", 30)
        command = [*OURS, "--headless", "--model", str(model), *channels]
        for every, slice_s in ((4, 45), (CUE_EVERY, 0)):
            title = f"a cue every {every} s"
            figures = measure(title, command, seconds + slice_s, folder, 256, cue_every=every)
            row("  the longest wait, from the first decision on", figures[-1], "ms", 50)


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("--seconds", type=float, default=90)
    parser.add_argument("--windows", action="store_true")
    parser.add_argument("--send", action="store_true")
    parser.add_argument("--decoders", action="store_true")
    parser.add_argument("--all-channels", action="store_true")
    parser.add_argument("--beside", type=Path)
    args = parser.parse_args()
    confine_to_this_machine()
    os.environ.update(ONE_THREAD)
    with tempfile.TemporaryDirectory() as folder:
        if args.decoders:
            return every_decoder(args.seconds, folder)
        if args.all_channels:
            return all_channels(args.seconds, folder)
        ours = measure("bci-online, headless", [*OURS, "--headless"], args.seconds, folder)
        peer = measure("mne-lsl and pyRiemann", PEER, args.seconds, folder)
        for figure, (name, floor) in enumerate({"median": 3, "p99": 2.5, "CPU": 8}.items()):
            row(f"  the peer's {name} over ours", peer[figure] / ours[figure], "x", at_least=floor)
        if args.beside:
            env = os.environ | {"PYTHONPATH": str(args.beside.resolve())}
            measure("the other checkout", [*OURS, "--headless"], args.seconds, folder, env=env)
        if args.windows:
            measure("bci-online, with windows", OURS, args.seconds, folder)
        with socket.socket(type=socket.SOCK_DGRAM) as receiver:
            receiver.bind(("127.0.0.1", 0))
            send = ["--send", f"udp://127.0.0.1:{receiver.getsockname()[1]}"]
            if args.send:
                measure("with --send", [*OURS, "--headless", *send], args.seconds, folder)
            if args.windows:
                title, command = "windows, --learn and --send", [*OURS, "--learn", *send]
                loaded = measure(title, command, args.seconds, folder)
                row("  its p99 over the headless one", loaded[1] / ours[1], "x", 2)
    return None


if __name__ == "__main__":
    main()
