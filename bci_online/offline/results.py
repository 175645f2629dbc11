"""Validation's scores, and the tables that it writes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from bci_online.atomic import write_atomically
from bci_online.decoders.scaling import log_softmax
from bci_online.files.tables import csv_bytes
from bci_online.host.terminal import say
from bci_online.offline.scoring import Outcome, Target
from bci_online.offline.settings import Offline

COLUMNS = ("subject", "session", "pipeline", "mode", "n_test", "accuracy", "roc_auc", "kappa")
_TRIAL_COLUMNS = (*COLUMNS[:4], "trial", "label", "prediction", "status")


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


def result_of(pipeline: str, target: Target, outcome: Outcome) -> Result:
    """Score a target's outcome. This is the first that its test labels are looked at."""
    labels = target.session.labels[target.test]
    predicted = [None if row is None else int(np.argmax(row)) for row in outcome["logits"]]
    accuracy = float(np.mean(labels == predicted))
    by_chance = sum(predicted.count(label) for label in labels.tolist()) / len(labels) ** 2
    decided = [row is not None for row in predicted]
    logits = np.array([row for row in outcome["logits"] if row is not None])
    numbers = (target.test + 1).tolist()
    return Result(
        target.session.subject,
        target.session.name,
        pipeline,
        target.mode,
        len(labels),
        accuracy,
        _roc_auc(logits, labels[decided]),
        (accuracy - by_chance) / (1 - by_chance) if by_chance < 1 else None,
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
    from bci_online.offline.summary import write_summary  # needs the offline extra

    rows = [[getattr(result, column) for column in COLUMNS] for result in results]
    decisions = (
        [*row[:4], number, classes[label], "" if guess is None else classes[guess], status]
        for row, result in zip(rows, results, strict=True)
        for number, label, guess, status in result.trials
    )
    write_atomically(out / "results.csv", csv_bytes(COLUMNS, rows))
    write_atomically(out / "predictions.csv", csv_bytes(_TRIAL_COLUMNS, decisions))
    say(write_summary(COLUMNS, rows, offline, len(classes), out))
