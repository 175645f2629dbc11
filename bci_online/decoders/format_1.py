"""The migration of format 1, whose calibrations hold their slice and no fitted array."""

import numpy as np

from bci_online.decoders.model import Model


def refitted(model: Model, trials: np.ndarray, labels: np.ndarray | None) -> Model:
    """Fit a calibration as release 0.1.0 did each time that it loaded one."""
    return model.calibrate(model.channels, trials, labels)
