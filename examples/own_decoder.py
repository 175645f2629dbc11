"""Add a decoder of your own: validate it beside SP-MDM, then train it for live use.

python examples/own_decoder.py DATA [left=T1,right=T2]

The model that it writes is arrays alone, so ``bci-online run --model lda.bcimodel`` needs none of
this code. Validation needs the ``offline`` extra.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.covariance import ledoit_wolf

from bci_online.decoders.base import Decoder
from bci_online.decoders.estimators import DECODERS
from bci_online.decoders.geometry import logm
from bci_online.decoders.members import Linear
from bci_online.decoders.model_file import save_model
from bci_online.offline.training import train
from bci_online.offline.validation import validate
from bci_online.session.settings import Settings


class TangentLDA(Decoder):
    """Shrinkage LDA on tangent vectors. Calibration and probabilities come from the base class."""

    def learn(self, matrices: np.ndarray, labels: np.ndarray, held_out: np.ndarray) -> Linear:
        size = matrices.shape[-1]
        vectors = logm(matrices).reshape(-1, size * size)
        means = np.array([vectors[labels == k].mean(0) for k in np.unique(labels)])
        scatter, _ = ledoit_wolf(vectors - means[labels])
        weights = np.linalg.solve(scatter, means.T).T
        bias = -(weights * means).sum(1) / 2
        return Linear(np.eye(size), weights.reshape(-1, size, size), bias)


DECODERS["lda"] = TangentLDA

if __name__ == "__main__":
    data, events = sys.argv[1], sys.argv[2] if len(sys.argv) > 2 else {}
    both = Settings(events=events, offline={"decoders": ["sp-mdm", "lda"]})
    validate(data, both, Path("validation", "lda"))
    save_model(train(data, Settings(events=events, offline={"decoders": "lda"})), "lda.bcimodel")
