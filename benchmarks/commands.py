"""Time and peak memory of each command and API call, on a usual input and on ten times that.

    python benchmarks/commands.py [session] [people] [fixed]      # needs 3 GB of temporary space

The usual session has 20 minutes and 150 trials, at 32 channels and 250 Hz. The usual study has
6 people, with 48 trials each. Replay's peer is pyxdf, SciPy and pyRiemann, in `replay_peer.py`.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import mne
import numpy as np
import psutil
import pyxdf
from synthetic import PROGRAM, as_live, timed, write_recording

from bci_online.devices.confine import confine_to_this_machine

API_REPLAY = """
from bci_online import api
api.score(api.replay("eeg.xdf"), ("left", "right"))
"""
ESTIMATOR = """
import sys, numpy as np
from bci_online.decoders import estimators
n_people = int(sys.argv[2])
X = np.random.default_rng(0).normal(size=(48 * n_people, 21, 375))
y, subjects = np.arange(len(X)) % 2, np.arange(len(X)) // 48
getattr(estimators, sys.argv[1])().fit(X, y, subjects, X[:12]).predict_proba(X)
"""


def python(*args, cwd):
    return timed(*args, cwd=cwd, program=[sys.executable])


def session(folder, scale):
    file = write_recording(folder / "eeg.xdf", 1200 * scale, 32, 250, seed=7)
    (eeg, cues), _ = pyxdf.load_xdf(file, synchronize_clocks=False, dejitter_timestamps=False)
    channels = eeg["info"]["desc"][0]["channels"][0]["channel"]
    info = mne.create_info([one["label"][0] for one in channels], 250, "eeg")
    raw = mne.io.RawArray(1e-6 * eeg["time_series"].T, info, verbose="error")
    onsets = cues["time_stamps"] - eeg["time_stamps"][0]
    raw.set_annotations(mne.Annotations(onsets, 0, np.ravel(cues["time_series"])))
    raw.save(folder / "eeg_raw.fif", verbose="error")
    yield "inspect", timed("inspect", file)
    yield "replay's peer", python(Path(__file__).with_name("replay_peer.py"), file, cwd=folder)
    replays = ("", "--learn", "--adaptive", "--self-paced", "--task targets")
    for number, flags in enumerate(replays):
        words = ("replay", file, "--headless", "--out", number, *flags.split())
        yield f"replay {flags}", timed(*words, cwd=folder)
    yield "replay of FIF", timed("replay", "eeg_raw.fif", "--headless", cwd=folder)
    yield "api.replay and api.score", python("-Wignore", "-c", API_REPLAY, cwd=folder)
    yield "report", timed("report", 0, cwd=folder)
    yield "report, self-paced", timed("report", 3, cwd=folder)
    yield "export", timed("export", 0, "--bids", "bids", cwd=folder)
    yield "play, until it is ready", until_ready(file)


def until_ready(file):
    started = time.perf_counter()
    with psutil.Popen([*PROGRAM, "play", file], stdout=subprocess.PIPE) as player:
        player.stdout.readline()
        figures = time.perf_counter() - started, player.memory_info().rss / 2**20
        player.kill()
    return figures


def people(folder, scale):
    for person in range(6 * scale):
        file = write_recording(folder / "data" / f"P{person}" / "eeg.xdf", 384, 21, 125, person)
        replay = folder / "replays" / str(person)
        subprocess.run(
            [*PROGRAM, "replay", file, "--headless", "--out", replay],
            stdout=subprocess.DEVNULL,
            cwd=folder,
            check=True,
        )
        as_live(replay, folder / "study" / f"sub-P{person}" / "ses-001", person)
    for decoder in ("sp-mdm", "windowed-sp-mdm", "tangent", "csp-lda", "spd-mani-net"):
        yield (
            f"train {decoder}",
            timed("train", "data", "--decoder", decoder, "--out", decoder, cwd=folder),
        )
    yield "inspect of a model", timed("inspect", "windowed-sp-mdm", cwd=folder)
    for flags in (
        "",
        "--decoder windowed-sp-mdm --learn",
        "--decoder tangent",
        "--decoder csp-lda",
        "--protocol cross-session",
        "--protocol within-session",
    ):
        yield f"validate {flags}", timed("validate", "data", *flags.split(), cwd=folder)
    yield "report of the study", timed("report", "study", cwd=folder)
    yield "export of the study", timed("export", "study", "--bids", "bids", cwd=folder)
    yield "the same again", timed("export", "study", "--bids", "bids", cwd=folder)
    for name in ("SPMDM", "WindowedSPMDM"):
        yield f"{name}: fit and predict", python("-c", ESTIMATOR, name, 6 * scale, cwd=folder)


def compare(benchmark):
    print(f"{'':46} {'usual':>17} {'ten times that':>17}")
    with tempfile.TemporaryDirectory() as usual, tempfile.TemporaryDirectory() as large:
        rows = zip(benchmark(Path(usual), 1), benchmark(Path(large), 10), strict=True)
        for (title, small), (_, big) in rows:
            both = "{:7.1f} s {:4.0f} MB {:7.1f} s {:4.0f} MB".format(*small, *big)
            print(f"{title:46} {both}  {big[0] / small[0]:4.1f} times as long", flush=True)


if __name__ == "__main__":
    confine_to_this_machine()
    chosen = sys.argv[1:] or ["fixed", "session", "people"]
    for words in ("--help", "boards", "streams --wait 0") if "fixed" in chosen else ():
        print("{:46} {:7.2f} s {:4.0f} MB".format(words, *timed(*words.split())))
    for benchmark in (session, people):
        if benchmark.__name__ in chosen:
            compare(benchmark)
