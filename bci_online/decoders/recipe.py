"""Two steps between recentering and any decoder, which help a new person.

Mirroring uses the head's symmetry to double the source trials. The spatial filter keeps the few
directions in which the source people's classes differ, and with them drops most of the noise.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bci_online.eeg.channels import site_of
from bci_online.eeg.markers import usual_class

COMPONENTS_PER_CLASS = 4
_OPPOSITE_CLASS = {"left": "right", "right": "left", "feet": "feet", "tongue": "tongue"}


@dataclass(frozen=True)
class Mirror:
    """For each channel and each class, the position of its opposite number."""

    channels: tuple[int, ...]
    classes: tuple[int, ...]
    names: tuple[str, ...] = ()  # of the classes, as they were given

    def for_labels(self, labels: Sequence[Any]) -> "Mirror":
        """Return the mirror for an estimator's ``classes_``, which may be in another order."""
        names = tuple(map(str, labels))
        if by_name := _opposite_classes(names):
            return Mirror(self.channels, by_name, names)
        # Numbers may count the names as they were given or, as in MOABB, sorted.
        certain = _opposite_classes(sorted(self.names)) in (self.classes, ())
        if not certain or len(labels) != len(self.classes):
            raise ValueError(
                f"There is no telling which of {', '.join(names)} is which of "
                f"{', '.join(self.names)}. Give y the classes' names, or number the classes in "
                "sorted order and give them to mirror_of in that order."
            )
        return self


def mirror_of(channels: Sequence[str], classes: Sequence[str]) -> Mirror | None:
    """Pair left with right, among the channels and among the classes.

    Parameters
    ----------
    channels : sequence of str, length n_channels
        10-5 names, in the order of the data's rows.
    classes : sequence of str, length n_classes
        Of left, right, feet and tongue, in any usual spelling.

    Returns
    -------
    Mirror or None
        For an estimator's ``mirror``. None unless every channel and class has its opposite.
    """
    sites = list(map(site_of, channels))
    opposites = [site.opposite for site in sites if site and site.opposite in sites]
    if len(opposites) < len(sites) or not (swapped := _opposite_classes(classes)):
        return None
    return Mirror(tuple(map(sites.index, opposites)), swapped, tuple(classes))


def _opposite_classes(classes: Sequence[str]) -> tuple[int, ...] | None:
    usual = list(map(usual_class, classes))
    opposites = [_OPPOSITE_CLASS.get(name, "") for name in usual]
    return tuple(map(usual.index, opposites)) if sorted(opposites) == sorted(usual) else None


def spatial_filter(tangents: np.ndarray, components: int | None) -> np.ndarray:
    """Return orthonormal columns that span where people's classes differ most."""
    n_channels = tangents.shape[-1]
    if components is None or components >= n_channels:
        return np.eye(n_channels)
    contrasts = tangents - tangents.mean(1, keepdims=True)
    return np.linalg.eigh((contrasts @ contrasts).mean((0, 1)))[1][:, -components:]
