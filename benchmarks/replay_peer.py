"""Replay's peer: what a user would write on pyxdf, SciPy and pyRiemann. `commands.py` runs it."""

import sys

import numpy as np
import pyxdf
from pyriemann.datasets import make_matrices
from pyriemann.estimation import Covariances
from pyriemann.geometry.distance import distance_riemann
from pyriemann.preprocessing import Whitening
from scipy.signal import butter, sosfilt

(eeg, cues), _ = pyxdf.load_xdf(sys.argv[1], synchronize_clocks=False)
rate = float(eeg["info"]["nominal_srate"][0])
sections = butter(4, (8, 30), "bandpass", fs=rate, output="sos")
signal = sosfilt(sections, eeg["time_series"][:, :21].T)
starts = np.searchsorted(eeg["time_stamps"], cues["time_stamps"] + 0.25)
matrices = Covariances().transform(np.array([signal[:, n : n + round(2 * rate)] for n in starts]))
prototypes = make_matrices(32, len(signal), "spd", rs=0).reshape(2, 16, *matrices.shape[1:])
for matrix in Whitening(metric="riemann").fit(matrices[:12]).transform(matrices[12:]):
    np.argmin([np.mean([distance_riemann(matrix, one) for one in own]) for own in prototypes])
