"""The accuracy page's figures, through the commands that a user would give.

python benchmarks/accuracy.py FOLDER_OF_63_PEOPLE [FOLDER_OF_OTHER_LABS]
"""

import contextlib
import io
import sys
import tempfile
from pathlib import Path

import pandas as pd

from bci_online.cli import main

WINDOWED = ("--decoder", "windowed-sp-mdm")
PIPELINES = {
    "windowed-sp-mdm": WINDOWED,
    "  with --learn": (*WINDOWED, "--learn"),
    "  on 8 channels": (*WINDOWED, "--channels", "C3,C4,Cz,CP3,CP4,FC3,FC4,CPz"),
    "  on 3 channels": (*WINDOWED, "--channels", "C3,C4,Cz"),
    "sp-mdm": (),
    "  published (--plain)": ("--plain",),
    "csp-lda": ("--decoder", "csp-lda"),
}
REPLAYS = {
    "starter-sp-mdm": ("--model", "starter-sp-mdm"),
    "starter": (),
    "--learn --model last": ("--learn", "--model", "last"),
}
WARM_UP = 40  # trials of each day


def predictions(*command):
    """Run a command quietly, and return its test trials."""
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
        out = Path(scratch, "out")
        main([*map(str, command), "--out", str(out)], standalone_mode=False)
        rows = pd.read_csv(out / "predictions.csv")
    rows = rows[rows.phase == "test"] if "phase" in rows else rows
    return rows.assign(correct=100.0 * (rows.label == rows.prediction))


def each_left_out(folder):
    print(f"{'':24}Mean    SE  Quartiles  Reach 70%  One-sided  Flagged")
    for name, flags in PIPELINES.items():
        rows = predictions("validate", folder, "--events", "left=T1,right=T2", *flags)
        scores = rows.groupby("subject").correct.mean()
        lefts = (rows.prediction == "left").groupby(rows.subject).mean()
        print(
            f"{name:22} {scores.mean():5.1f} {scores.sem():5.1f}  ",
            *(f"{score:2.0f}" for score in scores.quantile([0.25, 0.5, 0.75])),
            f"{(scores >= 70).mean():10.0%} {((lefts - 0.5).abs() >= 0.4).mean():10.0%}",
            f"{(rows.status == 'artifact').mean():8.1%}",
            flush=True,
        )


def day_by_day(folder):
    table = {}
    for name, flags in REPLAYS.items():
        for person in sorted(path for path in folder.iterdir() if path.is_dir()):
            shared = (*flags, "--participant", person.name, "--headless")
            with tempfile.TemporaryDirectory() as home, contextlib.chdir(home):
                days = [sorted(day.glob("*.edf")) for day in sorted(person.iterdir())]
                rows = pd.concat(predictions("replay", *runs, *shared) for runs in days)
            table[name, "all", person.name] = rows.correct.mean()
            table[name, f"after {WARM_UP}", person.name] = rows.correct[rows.trial > WARM_UP].mean()
    scores = pd.Series(table).unstack(sort=False)
    print("\n", scores.assign(mean=scores.mean(axis=1)).round(1).to_string())


if __name__ == "__main__":
    each_left_out(Path(sys.argv[1]))
    if len(sys.argv) > 2:
        day_by_day(Path(sys.argv[2]).resolve())
