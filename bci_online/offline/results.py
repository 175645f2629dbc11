"""Validation's results: scores, tables, and MOABB's paired statistics."""

from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from bci_online.atomic import write_atomically
from bci_online.decoders.scaling import log_softmax
from bci_online.files.folder import csv_bytes
from bci_online.offline.data import SessionTrials
from bci_online.offline.folds import Decisions
from bci_online.offline.plots import by_person, learning_plot, paired_plot
from bci_online.offline.settings import Offline
from bci_online.runtime.terminal import say
from bci_online.session.scores import confusion_of, kappa

COLUMNS = (
    "subject",
    "session",
    "pipeline",
    "mode",
    "n_test",
    "accuracy",
    "roc_auc",
    "kappa",
    "balanced_accuracy",
)
_TRIAL_COLUMNS = (*COLUMNS[:4], "trial", "label", "prediction", "status", "model")
_FEWEST_FOR_WILCOXON = 20  # MOABB's own rule


@dataclass(frozen=True)
class Result:
    """One session's scores with one decoder and mode. A trial without a decision is wrong.

    ``roc_auc`` averages each class against the rest, over the decided trials. ``trials`` holds each
    one's number in the session, its class, the predicted class or None, its status and its model.
    """

    subject: str
    session: str
    pipeline: str
    mode: str
    n_test: int
    accuracy: float
    roc_auc: float | None
    kappa: float | None
    balanced_accuracy: float | None
    trials: tuple[tuple[int, int, int | None, str, int | None], ...]


def result_of(
    pipeline: str, session: SessionTrials, mode: str, outcome: Decisions, classes: tuple[str, ...]
) -> Result:
    """Score a session's outcome. This is the first that its test labels are looked at."""
    labels = np.array([classes.index(session.cuts[number].label) for number in outcome["trials"]])
    predicted = [None if row is None else int(np.argmax(row)) for row in outcome["logits"]]
    accuracy = float(np.mean(labels == predicted))
    confusion = confusion_of(zip(labels.tolist(), predicted, strict=True), range(len(classes)))
    decided = [row is not None for row in predicted]
    logits = np.array([row for row in outcome["logits"] if row is not None])
    numbers = [number + 1 for number in outcome["trials"]]
    cued = confusion.sum(axis=1)
    return Result(
        session.subject,
        session.name,
        pipeline,
        mode,
        len(labels),
        accuracy,
        _roc_auc(logits, labels[decided]),
        kappa(confusion),
        float(np.mean(confusion.diagonal() / cued)) if cued.all() else None,
        tuple(
            zip(
                numbers,
                labels.tolist(),
                predicted,
                outcome["status"],
                outcome["model"],
                strict=True,
            )
        ),
    )


def _roc_auc(logits: np.ndarray, labels: np.ndarray) -> float | None:
    if len(classes := np.unique(labels)) < 2:
        return None
    # Between two classes, the margin keeps the order of trials whose probabilities round to 1.
    scores = logits - logits[:, ::-1] if logits.shape[1] == 2 else log_softmax(logits)
    margins = (np.subtract.outer(scores[labels == k, k], scores[labels != k, k]) for k in classes)
    return float(np.mean([np.heaviside(pairs, 0.5).mean() for pairs in margins]))


def write_results(
    results: list[Result],
    offline: Offline,
    classes: tuple[str, ...],
    learn_every: int | None,
    out: Path,
) -> None:
    """Write the scores, each trial's decision, the table by mode and the plot; show the table."""
    rows = [[getattr(result, column) for column in COLUMNS] for result in results]
    decisions = [
        [*row[:4], number, classes[label], "" if guess is None else classes[guess], *rest]
        for row, result in zip(rows, results, strict=True)
        for number, label, guess, *rest in result.trials
    ]
    write_atomically(out / "results.csv", csv_bytes(COLUMNS, rows))
    write_atomically(out / "predictions.csv", csv_bytes(_TRIAL_COLUMNS, decisions))
    decided = pd.DataFrame(decisions, columns=_TRIAL_COLUMNS)
    scores = pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[5:], float))
    tables = _mode_tables(scores, offline, learn_every)
    if lacking := sorted(set(scores.subject[scores.balanced_accuracy.isna()])):
        tables += f"\nThe scored trials of a session lack a class for: {', '.join(lacking)}.\n"
    write_atomically(out / "summary.md", tables.encode())
    write_atomically(out / "paired.png", paired_plot(scores, len(classes)))
    write_atomically(out / "learning.png", learning_plot(decided, len(classes)))
    say(tables)


def _mode_tables(scores: pd.DataFrame, offline: Offline, learn_every: int | None) -> str:
    """Return Markdown with the means over people, mode by mode, and each pair's comparison."""
    chain = "zero-phase filter, not usable live" if offline.zero_phase else "live chain"
    chain += f", learning every {learn_every} trials" if learn_every else ""
    lines = [f"# Validation: {offline.protocol}, {scores.subject.nunique()} people, {chain}"]
    for mode, rows in scores.groupby("mode", sort=False):
        lines += ["", f"## {mode}", ""]
        if str(mode).endswith("_full"):
            lines += [
                "Transductive: the scored trials are also the slice, which can't be live.",
                "",
            ]
        accuracy, auc, kappas, balanced = (by_person(rows, name) for name in COLUMNS[5:])
        lines += _table(
            ("Decoder", "Accuracy, %", "Standard error", "Balanced, %", "ROC AUC", "Kappa"),
            *(
                (
                    name,
                    _figure(100 * accuracy[name].mean(), ".1f"),
                    _figure(100 * accuracy[name].sem(), ".1f"),
                    _figure(100 * balanced[name].mean(), ".1f"),
                    _figure(auc[name].mean(), ".3f"),
                    _figure(kappas[name].mean(), ".2f"),
                )
                for name in accuracy
            ),
        )
        if min(accuracy.shape) > 1:
            lines += ["", *_comparisons(accuracy)]
    return "\n".join(lines) + "\n"


@np.errstate(all="ignore")  # decoders that tie for everyone have no effect size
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
                _figure(effects[i, j], ".2f"),
                _figure(np.minimum(1, 2 * np.minimum(p_values[i, j], p_values[j, i])), ".3g"),
            )
            for (i, better), (j, worse) in combinations(enumerate(names), 2)
        ),
    )


def _figure(value: float, layout: str) -> str:
    """Write a statistic, or a dash where the data can't give one."""
    return format(value, layout) if np.isfinite(value) else "-"


def _table(*rows: tuple[str, ...]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    ruled = (rows[0], tuple("-" * width for width in widths), *rows[1:])
    return [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in ruled]
