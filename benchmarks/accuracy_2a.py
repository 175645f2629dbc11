"""First session to second on BCI Competition IV 2a's subject 9, for two classes and for four.

python benchmarks/accuracy_2a.py A09_covariances.mat

The file holds that person's covariances, as A. Barachant prepared them for his covariance toolbox.
The net's settings are chosen by cross-validation within the first session.
"""

import sys

import numpy as np
from scipy.io import loadmat

from bci_online.decoders.estimators import MDM, SPDManiNet
from bci_online.decoders.net_settings import PRESETS, NetSettings
from bci_online.decoders.recipe import COMPONENTS_PER_CLASS
from bci_online.decoders.subject import Subject, fold_numbers
from bci_online.threads import one_thread

SEEDS, FOLDS = 3, 4


def accuracy(decoder, train, test, unlabeled=0):
    """Score a session, or the rest of it after recentering on its first ``unlabeled`` trials."""
    slice_ = test.matrices[:unlabeled] if unlabeled else None
    decoder.fit(train.matrices, train.labels, X_target_unlabeled=slice_)
    return 100 * decoder.score(test.matrices[unlabeled:], test.labels[unlabeled:])


def candidates(n_classes, seed):
    filtered = COMPONENTS_PER_CLASS * n_classes
    paper = PRESETS["two-class-22" if n_classes == 2 else "four-class-22"]
    return {
        "MDM, plain": MDM(),
        "net, default": SPDManiNet(net=NetSettings(seed=seed), components=filtered),
        "net, plain": SPDManiNet(net=NetSettings(seed=seed)),
        "net, plain, rate 0.2": SPDManiNet(net=NetSettings(seed=seed, learning_rate=0.2)),
        "net, plain, margin 5": SPDManiNet(net=NetSettings(seed=seed, margin=5)),
        "net, the paper's preset": SPDManiNet(net=paper.model_copy(update={"seed": seed})),
    }


def compare(first, second):
    (folds,) = fold_numbers([first], FOLDS)
    splits = [(first.take(folds != fold), first.take(folds == fold)) for fold in range(FOLDS)]
    seeded = [candidates(first.n_classes, seed) for seed in range(SEEDS)]
    within = {
        name: np.mean([accuracy(decoders[name], *split) for decoders in seeded for split in splits])
        for name in seeded[0]
    }
    chosen = max((name for name in within if name.startswith("net")), key=within.get)
    print(f"\n{first.n_classes} classes, mean (range) over {SEEDS} seeds:", end=" ")
    print("within session 1; session 2; session 2 after 20% unlabeled")
    for name, score in within.items():
        later = (
            [accuracy(decoders[name], first, second, unlabeled) for decoders in seeded]
            for unlabeled in (0, len(second.labels) // 5)
        )
        cells = (f"{np.mean(row):8.1f} ({min(row):.1f}-{max(row):.1f})" for row in later)
        print(f"{name:<26}{score:.1f}", *cells, "<- chosen" * (name == chosen), flush=True)


if __name__ == "__main__":
    file = loadmat(sys.argv[1], simplify_cells=True)["data"]
    matrices, labels = np.moveaxis(file["data"], -1, 0), file["labels"].astype(int) - 1
    with one_thread():
        for n_classes in (2, 4):
            sessions = (file[key].astype(int) - 1 for key in ("idxTraining", "idxTest"))
            kept = (trials[labels[trials] < n_classes] for trials in sessions)
            compare(
                *(Subject(matrices[trials, None], labels[trials], n_classes) for trials in kept)
            )
