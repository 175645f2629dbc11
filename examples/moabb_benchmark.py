"""Put bci-online's decoders into a stock MOABB benchmark. Needs the ``offline`` extra.

It runs on MOABB's fake data, where every score is chance. For real data, replace ``dataset`` with
one such as ``moabb.datasets.BNCI2014_001()``.
"""

from moabb.datasets.fake import FakeDataset
from moabb.evaluations import CrossSubjectEvaluation, CrossSubjectMode
from moabb.paradigms import LeftRightImagery
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import SVC

from bci_online.decoders.estimators import SPMDM, Recenter, Tangent
from bci_online.decoders.recipe import mirror_of

channels = ["FC3", "FC4", "C3", "Cz", "C4", "CP3", "CP4"]
classes = ["left_hand", "right_hand"]  # in the order of MOABB's label numbers: alphabetical
dataset = FakeDataset(classes, 1, 1, n_subjects=3, channels=channels, n_events=30, seed=0)

pipelines = {
    # A decoder takes epochs, and itself asks MOABB for the subjects and the target's slice.
    "sp-mdm": make_pipeline(SPMDM(mirror=mirror_of(channels, classes), components=8)),
    # Behind a step of your own, the slice must pass through that step too.
    "oas-tangent": Pipeline(
        [("covariances", Covariances("oas")), ("decoder", Tangent())],
        transform_input=["X_target_unlabeled", "X_target_labeled"],
    ),
    "recentered-svm": make_pipeline(Recenter(), TangentSpace(), SVC()),
}

evaluation = CrossSubjectEvaluation(
    paradigm=LeftRightImagery(fmin=8, fmax=30, channels=channels),
    datasets=[dataset],
    cs_mode=CrossSubjectMode.TRAIN_AND_TARGET_UNLABELED_20P,
    hdf5_path="validation/moabb-example",
    overwrite=True,
)
print(evaluation.process(pipelines).groupby("pipeline", observed=True).score.mean())
