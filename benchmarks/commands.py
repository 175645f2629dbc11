"""Time and peak memory of each command, on small and large inputs.

python benchmarks/commands.py      # needs 4 GB in the temporary folder

Replay's peer is pyxdf, SciPy and pyRiemann on the same file, in `replay_peer.py`.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from synthetic import ONE_THREAD, timed, write_recording

from bci_online.devices.confine import confine_to_this_machine

confine_to_this_machine()
os.environ.update(ONE_THREAD)
with tempfile.TemporaryDirectory() as name:
    folder = Path(name)

    def row(title, *args, repeats=1):
        seconds, memory = min(timed(*args, cwd=folder) for _ in range(repeats))
        print(f"{title:58} {seconds:7.2f} s {memory:6.0f} MB", flush=True)

    row("--help", "--help", repeats=5)
    for minutes, n_channels, rate in ((4, 16, 250), (30, 64, 500), (60, 64, 500), (300, 64, 500)):
        file = write_recording(folder / "eeg.xdf", 60 * minutes, n_channels, rate)
        size = (
            f"{minutes} min, {n_channels} channels, {rate} Hz, {file.stat().st_size / 2**20:.0f} MB"
        )
        row(f"replay, {size}", "replay", file, "--headless", "--out", minutes)
        if minutes in (4, 60):
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, Path(__file__).with_name("replay_peer.py"), file], check=True
            )
            print(f"{'  its peer':58} {time.perf_counter() - start:7.2f} s")
            row("  inspect", "inspect", file)
            row("  report", "report", minutes)
            row("  export", "export", minutes, "--bids", f"bids-{minutes}")
    for n_people in (4, 109):
        for seed in range(n_people):
            write_recording(folder / "people" / str(seed) / "eeg.xdf", 360, 64, 160, seed)
        for decoder in ("sp-mdm", "spd-mani-net"):
            model = f"{decoder}-{n_people}"
            title = f"train {decoder}, {n_people} people of 45 trials"
            row(title, "train", "people", "--decoder", decoder, "--out", model)
