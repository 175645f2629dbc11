"""Self-paced control and cued evidence on PhysioNet's people, each left out of the starter.

python benchmarks/control.py FOLDER_OF_63_PEOPLE
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import mne
import numpy as np

from bci_online.decoders.model_file import save_model
from bci_online.runtime.model_choice import open_model
from bci_online.runtime.replay import ReplayPlan
from bci_online.session.events import Cued, Feedback
from bci_online.session.settings import Settings
from bci_online.threads import one_thread

SLICE = 15  # the first run
AFTER_CUE_S = (0.8, 1.0, 1.2, 1.5, 2.0, 3.0)
BY_SUBJECT = ("means", "class_means", "counts", "references", "window_means")


def starter_without(person):
    """Feedback and commands use only the people's own means, so this leaves all of them out."""
    model = open_model(Settings())
    others = np.array(model.origin["people"]) != person
    source = replace(model.source, **{k: getattr(model.source, k)[others] for k in BY_SUBJECT})
    return replace(model, source=source, origin={}, file=None)


def replayed(file, **settings):
    plan = ReplayPlan([file], {"events": "left=T1,right=T2", **settings})
    engine, events = plan.engine(), []
    engine.sliding = True
    engine.outputs.append(events.append)
    for item in plan.inputs():
        engine.feed(item)
    return engine.status(), events


def measure(folder):
    """Return a person's control score, and per test trial whether the evidence was correct."""
    mne.set_log_level("error")
    with tempfile.TemporaryDirectory() as scratch, one_thread():
        file, model = Path(scratch, "joined_raw.fif"), Path(scratch, "others.bcimodel")
        runs = [mne.io.read_raw(path, preload=True) for path in sorted(folder.glob("*.edf"))]
        mne.concatenate_raws(runs).save(file)
        save_model(starter_without(folder.name), model)
        shared = {"model": str(model), "calibration_trials": SLICE}
        control = replayed(file, self_paced=True, **shared)[0].control
        status, events = replayed(file, **shared)
    windows = [event for event in events if isinstance(event, Feedback)]
    times = np.array([window.time for window in windows])
    correct = []
    for cue in [event for event in events if isinstance(event, Cued)][SLICE:]:
        latest = np.searchsorted(times, cue.time + np.array(AFTER_CUE_S), side="right") - 1
        wanted = status.classes.index(cue.label)
        correct.append([windows[n].evidence[wanted] > 0.5 for n in latest])
    return control, correct


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        people = sorted(path for path in Path(sys.argv[1]).iterdir() if path.is_dir())
        scores, correct = zip(*pool.map(measure, people), strict=True)
    shares = np.array([one.carried_out for one in scores])
    minutes = np.array([one.rest_minutes for one in scores])
    print(f"{len(scores)} people, {sum(one.n_intentions for one in scores)} intentions")
    print(f"Carried out: {shares.mean():.1%} (SE {shares.std(ddof=1) / len(shares) ** 0.5:.1%})")
    print("  quartiles:", *(f"{share:.0%}" for share in np.quantile(shares, (0.25, 0.5, 0.75))))
    print(f"Wrong command first: {np.mean([one.n_wrong / one.n_intentions for one in scores]):.1%}")
    print(f"False commands a minute: {sum(one.n_false for one in scores) / minutes.sum():.2f}")
    print(f"Blind guessing: {np.mean([one.blind_guessing for one in scores]):.1%}")
    delays = [one.time_to_command_s for one in scores if one.time_to_command_s]
    print(f"Time to command: {np.median(delays):.2f} s")
    print("\nThreshold, carried out, false a minute")
    for points in np.array([one.curve for one in scores]).swapaxes(0, 1):
        false = np.average(points[:, 2], weights=minutes)
        print(f"{points[0, 0]:9.1f} {points[:, 1].mean():12.1%} {false:15.2f}")
    print("\nSeconds after the cue, cued trials whose evidence points the correct way")
    for seconds, share in zip(AFTER_CUE_S, np.concatenate(correct).mean(0), strict=True):
        print(f"{seconds:9.1f} {share:12.1%}")
