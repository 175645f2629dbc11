"""Decision latency, CPU and memory of a live session, beside a script on mne-lsl and pyRiemann.

    python benchmarks/latency.py [--seconds 90] [--windows] [--send] [--decoders] [--beside DIR]

Each program is a separate process with one BLAS thread, timed from outside: from the push of the
chunk that completes an epoch to the decision's arrival on an inlet. Ours records and predicts 16
sliding windows a second meanwhile. The amplifier sends 64 channels at 500 Hz in chunks of 20 ms,
with a cue every 0.29 s, so the epochs overlap. --windows adds a run with both windows open (it
needs a display). --decoders times every decoder instead, decoding 8, 64 and 256 channels.
--send adds a run that sends by UDP, and --beside one of another checkout.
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
from synthetic import ONE_THREAD, PROGRAM, timed, write_recording

from bci_online.devices.confine import confine_to_this_machine
from bci_online.simulation.participant import cap_labels
from bci_online.simulation.simulator import AmplifierModel

RATE, CHUNK, CUE_EVERY = 500, 10, 0.29
WARM_UP_S = 12  # covers the calibration
OURS = [*PROGRAM, "run", "--stream", "amplifier", "--markers", "cues", "--publish"]
PEER = [sys.executable, str(Path(__file__).with_name("latency_peer.py"))]
DECODERS = ("windowed-sp-mdm", "sp-mdm", "mdm", "tangent", "spd-mani-net", "spd-mani-net-reg")


def measure(title, command, seconds, folder, n_channels=64, env=None):
    """Feed a program, and print what it takes."""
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
            if first >= (3 + n_cues * CUE_EVERY) * RATE:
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
    delays = [
        1000 * (arrival - pushes[round((stamp - start) * RATE) // CHUNK])
        for stamp, arrival in arrivals
        if stamp > start + WARM_UP_S
    ]
    figures = np.array([np.median(delays), np.percentile(delays, 99), cpu, memory])
    row = "{:32} median {:6.2f} ms  p99 {:6.2f} ms  CPU {:5.1f}%  {:4.0f} MB  {} decisions"
    print(row.format(title, *figures, len(delays)), flush=True)
    return figures


def every_decoder(seconds, folder):
    for n_channels in (8, 64, 256):
        people = Path(folder, f"people-{n_channels}")
        for seed in range(16):
            write_recording(people / str(seed) / "eeg.xdf", 96, n_channels, 125, seed + 1)
        channels = ("--channels", ",".join(cap_labels(n_channels)))
        for decoder in DECODERS:
            timed(
                "train", people, "--decoder", decoder, *channels, "--out", model := people / decoder
            )
            command = [*OURS, "--headless", "--model", str(model), *channels]
            measure(f"{decoder}, {n_channels} channels", command, seconds, folder, n_channels)
            model.unlink()


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("--seconds", type=float, default=90)
    parser.add_argument("--windows", action="store_true")
    parser.add_argument("--send", action="store_true")
    parser.add_argument("--decoders", action="store_true")
    parser.add_argument("--beside", type=Path)
    args = parser.parse_args()
    confine_to_this_machine()
    os.environ.update(ONE_THREAD)
    with tempfile.TemporaryDirectory() as folder:
        if args.decoders:
            return every_decoder(args.seconds, folder)
        ours = measure("bci-online, headless", [*OURS, "--headless"], args.seconds, folder)
        peer = measure("mne-lsl and pyRiemann", PEER, args.seconds, folder)
        print(
            "peer / ours: median {:.1f}, p99 {:.1f}, CPU {:.1f}, memory {:.1f}".format(*peer / ours)
        )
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
                measure(
                    "windows, --learn and --send", [*OURS, "--learn", *send], args.seconds, folder
                )
    return None


if __name__ == "__main__":
    main()
