"""The reports at scale, each beside its limit.

python benchmarks/reports.py [long] [study]      # needs 6 GB in the temporary folder

The study's sessions are copies of one person's ten, under other IDs. Each is measured on its own.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from synthetic import ONE_THREAD, as_live, row, timed, write_recording

from bci_online.devices.confine import confine_to_this_machine

N_PEOPLE, N_DAYS = 20, 10


def long_recording(folder):
    seconds = {}
    for hours in (1, 10):
        file = write_recording(folder / "eeg.xdf", 3600 * hours, 64, 500)
        timed("replay", file, "--headless", "--out", hours, cwd=folder)
        seconds[hours], memory = timed("report", hours, cwd=folder)
        row(f"report of {hours} h, 64 channels, 500 Hz", seconds[hours], "s")
        row("  its memory", memory, "MB", 300)
        file.unlink()
    row("  the time of ten hours over that of one", seconds[10] / seconds[1], "x", 10)


def study(folder):
    days = []
    for day in range(N_DAYS):
        file = write_recording(folder / f"day-{day}.xdf", 48 * 8, 21, 250, seed=day)
        flags = ("--headless", "--learn", "--model", "last", "--participant", "P0")
        timed("replay", file, *flags, cwd=folder)
        days.append(folder / "recordings" / "sub-P0" / f"ses-{day + 1:03}")
    for person in range(N_PEOPLE):
        for day in days:
            as_live(day, folder / "study" / f"sub-P{person}" / day.name, person)
    title = f"report of {N_PEOPLE} people x {N_DAYS} sessions of 48 trials"
    row(f"{title}, the first time", timed("report", "study", cwd=folder)[0], "s")
    as_live(days[-1], folder / "study" / "sub-P0" / "ses-011", 0, shutil.copy)
    row("  again, after one more session", timed("report", "study", cwd=folder)[0], "s", 15)


if __name__ == "__main__":
    confine_to_this_machine()
    os.environ.update(ONE_THREAD)
    for name, benchmark in {"long": long_recording, "study": study}.items():
        if name in (sys.argv[1:] or [name]):
            with tempfile.TemporaryDirectory() as scratch:
                benchmark(Path(scratch))
