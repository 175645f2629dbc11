"""Validation's plots."""

import io
from itertools import cycle

import pandas as pd
from matplotlib.figure import Figure

_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00")  # Okabe and Ito's
_BIN_TRIALS = 10


def by_person(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """Average each person's sessions: a row per person and a column per decoder."""
    return rows.groupby(["subject", "pipeline"], sort=False)[column].mean().unstack(sort=False)


def paired_plot(scores: pd.DataFrame, n_classes: int) -> bytes:
    """Return a PNG with a panel per mode, in which a line joins each person's decoders."""
    modes = scores.groupby("mode", sort=False)
    width = min(max(7, 2 + 0.3 * scores.subject.nunique()), 40)
    figure = Figure((width, 1.2 + 2.6 * len(modes)), layout="constrained")
    panels = figure.subplots(len(modes), squeeze=False, sharex=True)[:, 0]
    for axes, (mode, rows) in zip(panels, modes, strict=True):
        accuracy = 100 * by_person(rows, "accuracy")
        places = range(len(accuracy))
        axes.axhline(100 / n_classes, color="0.4", linestyle=":", label="chance")
        axes.vlines(places, accuracy.min(axis=1), accuracy.max(axis=1), color="0.7")
        for name, marker, colour in zip(accuracy, cycle("osD^v"), cycle(_COLOURS), strict=False):
            axes.plot(places, accuracy[name], marker, color=colour, fillstyle="none", label=name)
        axes.set(title=mode, ylabel="Accuracy (%)", ylim=(0, 103))
        axes.set_xticks(places, accuracy.index, rotation=90, parse_math=False)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return _png(figure)


def learning_plot(trials: pd.DataFrame, n_classes: int) -> bytes:
    """Return a PNG of the accuracy against the trials seen, as a mean over people."""
    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots()
    trials = trials.assign(
        correct=100.0 * (trials.label == trials.prediction), bin=(trials.trial - 1) // _BIN_TRIALS
    )
    curves = trials.groupby(["pipeline", "mode"], sort=False)
    for ((name, mode), rows), colour in zip(curves, cycle(_COLOURS), strict=False):
        people = rows.groupby(["bin", "subject"]).correct.mean().groupby("bin")
        seen, label = rows.groupby("bin").trial.mean() - 1, f"{name}, {mode}"
        axes.errorbar(
            seen, people.mean(), people.sem().fillna(0), color=colour, marker="o", label=label
        )
    axes.axhline(100 / n_classes, color="0.4", linestyle=":", label="chance")
    axes.set(xlabel="Trials seen in the session", ylabel="Accuracy (%), with its standard error")
    figure.legend(loc="outside upper center")
    return _png(figure)


def _png(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="png")
    return content.getvalue()
