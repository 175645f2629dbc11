"""Validation's results: scores, tables, MOABB's paired statistics, and a plot by person."""

import io
from dataclasses import dataclass
from itertools import combinations, cycle
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from bci_online.atomic import write_atomically
from bci_online.decoders.scaling import log_softmax
from bci_online.files.folder import csv_bytes
from bci_online.offline.folds import Outcome, Split
from bci_online.offline.settings import Offline
from bci_online.runtime.terminal import say

COLUMNS = ("subject", "session", "pipeline", "mode", "n_test", "accuracy", "roc_auc", "kappa")
_TRIAL_COLUMNS = (*COLUMNS[:4], "trial", "label", "prediction", "status")
_FEWEST_FOR_WILCOXON = 20  # MOABB's own rule
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00")  # Okabe and Ito's


@dataclass(frozen=True)
class Result:
    """One session's scores with one decoder and mode. A trial without a decision is wrong.

    ``roc_auc`` averages each class against the rest, over the decided trials. ``trials`` holds each
    one's number in the session, its class, the predicted class or None, and its status.
    """

    subject: str
    session: str
    pipeline: str
    mode: str
    n_test: int
    accuracy: float
    roc_auc: float | None
    kappa: float | None
    trials: tuple[tuple[int, int, int | None, str], ...]


def result_of(pipeline: str, split: Split, outcome: Outcome, classes: tuple[str, ...]) -> Result:
    """Score a split's outcome. This is the first that its test labels are looked at."""
    labels = np.array([classes.index(split.session.cuts[number].label) for number in split.test])
    predicted = [None if row is None else int(np.argmax(row)) for row in outcome["logits"]]
    accuracy = float(np.mean(labels == predicted))
    answers = [-1 if guess is None else guess for guess in predicted]
    decided = [row is not None for row in predicted]
    logits = np.array([row for row in outcome["logits"] if row is not None])
    numbers = [number + 1 for number in split.test]
    return Result(
        split.session.subject,
        split.session.name,
        pipeline,
        split.mode,
        len(labels),
        accuracy,
        _roc_auc(logits, labels[decided]),
        cohen_kappa_score(labels, answers) if len({*labels, *answers}) > 1 else None,
        tuple(zip(numbers, labels.tolist(), predicted, outcome["status"], strict=True)),
    )


def _roc_auc(logits: np.ndarray, labels: np.ndarray) -> float | None:
    if len(classes := np.unique(labels)) < 2:
        return None
    # Between two classes, the margin keeps the order of trials whose probabilities round to 1.
    scores = logits - logits[:, ::-1] if logits.shape[1] == 2 else log_softmax(logits)
    return float(np.mean([roc_auc_score(labels == label, scores[:, label]) for label in classes]))


def write_results(
    results: list[Result], offline: Offline, classes: tuple[str, ...], out: Path
) -> None:
    """Write the scores, each trial's decision, the table by mode and the plot; show the table."""
    rows = [[getattr(result, column) for column in COLUMNS] for result in results]
    decisions = (
        [*row[:4], number, classes[label], "" if guess is None else classes[guess], status]
        for row, result in zip(rows, results, strict=True)
        for number, label, guess, status in result.trials
    )
    write_atomically(out / "results.csv", csv_bytes(COLUMNS, rows))
    write_atomically(out / "predictions.csv", csv_bytes(_TRIAL_COLUMNS, decisions))
    scores = pd.DataFrame(rows, columns=COLUMNS).astype({"roc_auc": float, "kappa": float})
    tables = _mode_tables(scores, offline)
    write_atomically(out / "summary.md", tables.encode())
    write_atomically(out / "paired.png", _paired_plot(scores, len(classes)))
    say(tables)


def _mode_tables(scores: pd.DataFrame, offline: Offline) -> str:
    """Return Markdown with the means over people, mode by mode, and each pair's comparison."""
    chain = "zero-phase filter, not usable live" if offline.zero_phase else "live chain"
    lines = [f"# Validation: {offline.protocol}, {scores.subject.nunique()} people, {chain}"]
    for mode, rows in scores.groupby("mode", sort=False):
        lines += ["", f"## {mode}", ""]
        if str(mode).endswith("_full"):
            lines += [
                "Transductive: the scored trials are also the slice, which can't be live.",
                "",
            ]
        accuracy, auc, kappa = (_by_person(rows, name) for name in ("accuracy", "roc_auc", "kappa"))
        lines += _table(
            ("Decoder", "Accuracy, %", "Standard error", "ROC AUC", "Kappa"),
            *(
                (
                    name,
                    f"{100 * accuracy[name].mean():.1f}",
                    f"{100 * accuracy[name].sem():.1f}",
                    f"{auc[name].mean():.3f}",
                    f"{kappa[name].mean():.2f}",
                )
                for name in accuracy
            ),
        )
        if min(accuracy.shape) > 1:
            lines += ["", *_comparisons(accuracy)]
    return "\n".join(lines) + "\n"


def _comparisons(accuracy: pd.DataFrame) -> list[str]:
    from moabb.analysis import meta_analysis

    names = list(accuracy.mean().sort_values(ascending=False, kind="stable").index)
    if len(accuracy) < _FEWEST_FOR_WILCOXON:
        test, p_values = "permutation", meta_analysis.compute_pvals_perm(accuracy, names, seed=0)
    else:
        test, p_values = "Wilcoxon", meta_analysis.compute_pvals_wilcoxon(accuracy, names)
    effects = meta_analysis.compute_effect(accuracy, names)
    return _table(
        ("Pair", "Difference, points", "Effect size", f"p ({test}, two-sided, uncorrected)"),
        *(
            (
                f"{better} - {worse}",
                f"{100 * (accuracy[better] - accuracy[worse]).mean():.1f}",
                f"{effects[i, j]:.2f}",
                f"{min(1, 2 * min(p_values[i, j], p_values[j, i])):.3g}",
            )
            for (i, better), (j, worse) in combinations(enumerate(names), 2)
        ),
    )


def _by_person(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """Average each person's sessions: a row per person and a column per decoder."""
    return rows.groupby(["subject", "pipeline"], sort=False)[column].mean().unstack(sort=False)


def _table(*rows: tuple[str, ...]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    ruled = (rows[0], tuple("-" * width for width in widths), *rows[1:])
    return [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in ruled]


def _paired_plot(scores: pd.DataFrame, n_classes: int) -> bytes:
    """Return a PNG with a panel per mode, in which a line joins each person's decoders."""
    modes = scores.groupby("mode", sort=False)
    width = min(max(7, 2 + 0.3 * scores.subject.nunique()), 40)
    figure = Figure((width, 1.2 + 2.6 * len(modes)), layout="constrained")
    panels = figure.subplots(len(modes), squeeze=False, sharex=True)[:, 0]
    for axes, (mode, rows) in zip(panels, modes, strict=True):
        accuracy = 100 * _by_person(rows, "accuracy")
        places = range(len(accuracy))
        axes.axhline(100 / n_classes, color="0.4", linestyle=":", label="chance")
        axes.vlines(places, accuracy.min(axis=1), accuracy.max(axis=1), color="0.7")
        for name, marker, colour in zip(accuracy, cycle("osD^v"), cycle(_COLOURS), strict=False):
            axes.plot(places, accuracy[name], marker, color=colour, fillstyle="none", label=name)
        axes.set(title=mode, ylabel="Accuracy (%)", ylim=(0, 103))
        axes.set_xticks(places, accuracy.index, rotation=90, parse_math=False)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    content = io.BytesIO()
    figure.savefig(content, format="png")
    return content.getvalue()
