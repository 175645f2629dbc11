"""The accuracy page's figures that ``validate`` does not print, all with one person left out.

python benchmarks/accuracy.py DATA/physionet
"""

import sys
import warnings
from functools import cache
from itertools import product

import numpy as np
from bci_online.calibration.calibrate import clean_slice
from bci_online.decoders.classifier import calibrated
from pyriemann.transfer import TLRotate, TLScale, encode_domains
from sklearn.metrics import roc_auc_score

from bci_online.decoders.estimators import SPMDM
from bci_online.decoders.geometry import congruence, power, submatrices, whitener
from bci_online.decoders.members import NearestMean
from bci_online.decoders.potato import Potato
from bci_online.decoders.recipe import mirror_of
from bci_online.decoders.scaling import log_softmax
from bci_online.offline.data import load_data
from bci_online.offline.settings import Offline
from bci_online.offline.training import typical_caps
from bci_online.session.settings import Settings
from bci_online.threads import one_thread

SLICE = 9
DEFAULT = (True, 8)
CANDIDATES = list(product((False, True), (None, 4, 6, 8)))  # mirroring, and directions kept


class Study:
    def __init__(self, folder):
        self.data = load_data(folder, Settings(events="left=T1,right=T2"), Offline())
        self.persons = list(self.data.persons(self.data.people).values())
        self.everyone = range(len(self.persons))
        self.rows = np.arange(len(self.data.channels))
        self.mirror = mirror_of(self.data.channels, self.data.classes)
        self.slices = cache(self.slices)

    def source(self, recipe, left_out, caps=()):
        decoder = SPMDM(mirror=self.mirror if recipe[0] else None, components=recipe[1])
        rest = [person for k, person in enumerate(self.persons) if k not in left_out]
        return decoder.train(rest, [True], caps)

    def slices(self, k):
        """Cut a person into slices of 9. Return each one's whitener, and the trials outside it."""
        matrices = self.persons[k].matrices
        numbers = np.arange(len(matrices)) // SLICE
        return [
            (calibrated(None, self.rows, 2, matrices[numbers == n]).recentering, numbers != n)
            for n in range(len(matrices) // SLICE)
        ]

    def scores(self, recipe, k, also_without=None):
        """Return person k's accuracy with the first slice, over all slices, and ROC AUC."""
        head, person = self.source(recipe, (k, also_without)).head(self.rows, True), self.persons[k]
        accuracies, aucs = [], []
        for recentering, scored in self.slices(k)[: None if also_without is None else 1]:
            personal, labels = head.behind(recentering), person.labels[scored]
            margins = np.diff([personal.scores(matrix) for matrix in person.matrices[scored]])[:, 0]
            accuracies.append(np.mean((margins > 0) == labels))
            aucs.append(roc_auc_score(labels, margins))
        return 100 * np.array([accuracies[0], np.mean(accuracies), np.mean(aucs)])


def nested_selection(study):
    def best_without(k):
        others = [j for j in study.everyone if j != k]
        return max(CANDIDATES, key=lambda c: sum(study.scores(c, j, k)[2] for j in others))

    chosen = [best_without(k) for k in study.everyone]
    plain = np.array([study.scores((False, None), k) for k in study.everyone])
    print("\nSP-MDM, 9 unlabeled trials: first slice, all slices, AUC (gain +- standard error)")
    for name, recipes in (
        ("plain", [(False, None)] * len(chosen)),
        ("mirrored", [(True, None)] * len(chosen)),
        ("default", [DEFAULT] * len(chosen)),
        ("nested choice", chosen),
    ):
        scores = np.array([study.scores(recipe, k) for k, recipe in enumerate(recipes)])
        errors = (scores - plain).std(0, ddof=1) / len(scores) ** 0.5
        cells = zip(scores.mean(0), (scores - plain).mean(0), errors, strict=True)
        print(f"{name:<14}", *(f"{a:6.1f} ({gain:+.1f} +- {se:.1f})" for a, gain, se in cells))
    print("chosen (mirroring, directions):", {c: chosen.count(c) for c in dict.fromkeys(chosen)})


def uses_of_labels(study, k, source, n, labels):
    """Return person k's predictions after n trials, for each way of using their labels."""
    trials, known = study.persons[k].matrices, labels[:n]
    unlabeled = calibrated(source, study.rows, 2, trials[:n])
    recentered, head = congruence(trials, unlabeled.recentering), source.head(study.rows, True)
    rest = [person for j, person in enumerate(study.persons) if j != k]
    pool = np.concatenate([congruence(person.matrices, whitener(person.mean)) for person in rest])
    domains = encode_domains(
        np.concatenate([recentered[:n], pool]),
        np.concatenate([known, *(person.labels for person in rest)]),
        np.repeat(["person", "sources"], [n, len(pool)]),
    )
    # pyRiemann moves every other domain onto the one that it is given, which here stays frozen.
    scales = TLScale("sources", centered_data=True).fit(*domains).scales_
    scaled = power(recentered, (scales["sources"] / scales["person"]) ** 0.5)
    rotation = TLRotate("sources", maxiter=500).fit(*domains).rotations_["person"]
    ways = {
        "unlabeled": (head.scores, recentered),
        "Procrustes scaling": (head.scores, scaled),
        "and rotation": (head.scores, congruence(scaled, rotation.T)),
        "own class means": (NearestMean.of(trials[:n], known).scores, trials),
        "--model none": (calibrated(None, study.rows, 2, trials[:n], known).logits, trials),
        "labeled": (calibrated(source, study.rows, 2, trials[:n], known).logits, trials),
    }
    return {name: [score(one).argmax() for one in X[n:]] for name, (score, X) in ways.items()}


def labeled_calibration(study, sources):
    table = {}
    for swapped, n in product((0, 1), (9, 22)):
        for k, person in enumerate(study.persons):
            labels = person.labels ^ swapped
            for name, guesses in uses_of_labels(study, k, sources[k], n, labels).items():
                table.setdefault(name, []).append(100 * np.mean(guesses == labels[n:]))
    print("\nAccuracy after 9 and 22 labeled trials; the same with left and right swapped")
    for name, scores in table.items():
        print(f"{name:<20}", *(f"{a:6.1f}" for a in np.reshape(scores, (4, -1)).mean(1)))
    last = zip(study.data.people, table["labeled"][-len(sources) :], strict=True)
    print("labeled, 22, swapped:", *(f"{name} {score:.0f}" for name, score in last))


def by_cap(study, sources):
    print("\nChannels, accuracy, mean probability of the decision, trials flagged as artifacts")
    for rows in typical_caps(study.data.channels):
        right, sure, flagged = [], [], []
        for source, (session,) in zip(sources, study.data.people.values(), strict=True):
            matrices = submatrices(session.matrices, rows)
            clean, _ = clean_slice(matrices[:12], None)
            logits = calibrated(source, rows, 2, clean.matrices[:, 0]).each(matrices[12:, 0])
            right += [*(logits.argmax(1) == session.labels[12:])]
            sure += [*np.exp(log_softmax(logits).max(1))]
            flagged += map(Potato.around(clean.matrices).flags, matrices[12:])
        print(f"{len(rows):>3}", *(f"{100 * np.mean(x):6.1f}" for x in (right, sure, flagged)))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Convergence not reached")  # the rotation stops at 500 steps
    with one_thread():
        study = Study(sys.argv[1])
        caps = typical_caps(study.data.channels)
        sources = [study.source(DEFAULT, [k], caps) for k in study.everyone]
        by_cap(study, sources)
        labeled_calibration(study, sources)
        nested_selection(study)
