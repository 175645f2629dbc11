"""Recentered SP-MDM as one would write it on stock MOABB and pyRiemann, with none of our code.

python benchmarks/validation_peer.py DATA OUT N_FOLDS
"""

import sys
from itertools import islice
from pathlib import Path

import mne
import numpy as np
from moabb.datasets.base import BaseDataset
from moabb.evaluations import CrossSubjectEvaluation
from moabb.paradigms import LeftRightImagery
from pyriemann.estimation import Covariances
from pyriemann.geometry.distance import distance_riemann
from pyriemann.geometry.mean import mean_riemann
from pyriemann.preprocessing import Whitening
from sklearn import set_config
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.pipeline import Pipeline

CHANNELS = [row + place for row in ("FC", "C", "CP") for place in "531z246"]


class Folder(BaseDataset):
    def __init__(self, folder):
        self.people = sorted(Path(folder).iterdir())
        subjects = list(range(1, len(self.people) + 1))
        events = {"left_hand": 1, "right_hand": 2}
        super().__init__(subjects, 1, events, "Folder", [0, 3], "imagery")

    def data_path(self, subject, *args, **kwargs):
        return sorted(self.people[subject - 1].iterdir())

    def _get_single_subject_data(self, subject):
        runs = {}
        for number, path in enumerate(self.data_path(subject)):
            raw = runs[str(number)] = mne.io.read_raw(path, preload=True)
            mne.datasets.eegbci.standardize(raw)
            raw.annotations.rename({"T1": "left_hand", "T2": "right_hand"})
        return {"0": runs}


class RecenteredSPMDM(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, subjects=None, X_target_unlabeled=None):
        self.classes_, self.prototypes_ = np.unique(y), []
        for own in (subjects == subject for subject in np.unique(subjects)):
            recentered = Whitening("riemann").fit_transform(X[own])
            self.prototypes_.append([mean_riemann(recentered[y[own] == k]) for k in self.classes_])
        self.whitening_ = Whitening("riemann").fit(X_target_unlabeled)
        return self

    def decision_function(self, X):
        X = self.whitening_.transform(X)
        distances = [[distance_riemann(X, mean) for mean in own] for own in self.prototypes_]
        return np.subtract(*np.mean(distances, axis=0))

    def predict(self, X):
        return self.classes_[(self.decision_function(X) > 0).astype(int)]


def main(data, out, n_folds):
    class FirstPeople(LeaveOneGroupOut):
        def split(self, X, y=None, groups=None):
            return islice(super().split(X, y, groups), int(n_folds))

    mne.set_log_level("error")
    set_config(enable_metadata_routing=True)
    decoder = RecenteredSPMDM().set_fit_request(subjects=True, X_target_unlabeled=True)
    steps = [("covariances", Covariances("oas")), ("decoder", decoder)]
    evaluation = CrossSubjectEvaluation(
        paradigm=LeftRightImagery(fmin=8, fmax=30, channels=CHANNELS),
        datasets=[Folder(data)],
        cs_mode="train_and_target_unlabeled_20p",
        cv_class=FirstPeople,
        hdf5_path=out,
        overwrite=True,
    )
    results = evaluation.process({"peer": Pipeline(steps, transform_input=["X_target_unlabeled"])})
    results.to_csv(Path(out, "results.csv"))


if __name__ == "__main__":
    main(*sys.argv[1:])
