"""``validate`` beside the same pipeline on stock MOABB: whole processes, with one BLAS thread.

python benchmarks/validation.py [DATA/physionet] [--all-folds]

Without a folder, the 16 people are simulated too. Of 109 people's folds the peer runs the first
few, and the others count at their mean fitting time alone, which flatters it. Ours uses every
core, and the peer one.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import mne
import numpy as np
import pandas as pd
from synthetic import ONE_THREAD

from bci_online.eeg.channels import DEFAULT_CHANNELS

RATE, TRIALS, TRIAL_S, PEER_FOLDS = 160, 45, 5, 6
OURS = "--events left=T1,right=T2 --zero-phase --covariance oas --window 0,3"


def simulate(folder, n_people):
    """Write mixed noise in which C3's or C4's source weakens with the cue."""
    random, size = np.random.default_rng(0), len(DEFAULT_CHANNELS)
    for person in range(n_people):
        labels = random.permutation(np.arange(TRIALS) % 2)
        gains = random.lognormal(0, 0.15, (size, TRIALS))
        gains[DEFAULT_CHANNELS.index("C4"), labels == 0] *= 0.8
        gains[DEFAULT_CHANNELS.index("C3"), labels == 1] *= 0.8
        sources = np.repeat(gains, TRIAL_S * RATE, axis=1)
        sources *= random.normal(size=sources.shape)
        volts = 1e-5 * (np.eye(size) + random.normal(0, 0.1, (size, size))) @ sources
        info = mne.create_info(list(DEFAULT_CHANNELS), RATE, "eeg")
        raw = mne.io.RawArray(volts, info, verbose="error")
        onsets = 1 + TRIAL_S * np.arange(TRIALS)
        raw.set_annotations(mne.Annotations(onsets, 0, [f"T{label + 1}" for label in labels]))
        (folder / f"S{person:03}").mkdir(parents=True)
        raw.save(folder / f"S{person:03}" / "run_raw.fif", verbose="error")
    return folder


def timed(out, *arguments):
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, env=os.environ | ONE_THREAD, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start, pd.read_csv(out / "results.csv")


def compare(data, n_folds, scratch):
    own, other = (Path(tempfile.mkdtemp(dir=scratch)) for _ in range(2))
    ours_s, ours = timed(own, "-m", "bci_online", "validate", data, *OURS.split(), "--out", own)
    script = Path(__file__).with_name("validation_peer.py")
    peer_s, peer = timed(other, script, data, other, n_folds)
    peer_s += (len(ours) - len(peer)) * peer.time.mean()
    gap = np.abs(peer.sort_values("subject").score.to_numpy() - ours.roc_auc[: len(peer)]).max()
    print(
        f"{len(ours):3} people: ours {ours_s:.1f} s, peer {peer_s:.1f} s ({len(peer)} folds run), "
        f"{peer_s / ours_s:.1f}x; a person's ROC AUC differs by at most {gap:.0e}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--all-folds", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        compare(given.data or simulate(Path(scratch, "few"), 16), 109, scratch)
        many = simulate(Path(scratch, "many"), 109)
        compare(many, 109 if given.all_folds else PEER_FOLDS, scratch)
