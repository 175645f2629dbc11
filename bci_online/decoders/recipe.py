"""Two steps between recentering and any decoder, which help a new person.

Mirroring uses the head's symmetry to double the source trials. The spatial filter keeps the few
directions in which the source people's classes differ, and with them drops most of the noise.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bci_online.decoders.geometry import logm, submatrices
from bci_online.decoders.people import People
from bci_online.eeg.markers import usual_class

COMPONENTS_PER_CLASS = 4
_OPPOSITE_CLASS = {"left": "right", "right": "left", "feet": "feet", "tongue": "tongue"}
_SITE = re.compile(r"([a-z]+?)(z|\d+)(h?)")


@dataclass(frozen=True)
class Mirror:
    """For each channel and each class, the position of its opposite number."""

    channels: tuple[int, ...]
    classes: tuple[int, ...]


def mirror_of(channels: Sequence[str], classes: Sequence[str]) -> Mirror | None:
    """Pair left with right. Return None unless every channel and class has its opposite."""
    sites = [name.casefold() for name in channels]
    usual = [usual_class(name) for name in classes]
    opposite_sites = [_opposite_site(site) for site in sites]
    opposite_classes = [_OPPOSITE_CLASS.get(name, "") for name in usual]
    if sorted(opposite_sites) != sorted(sites) or sorted(opposite_classes) != sorted(usual):
        return None
    return Mirror(
        tuple(map(sites.index, opposite_sites)), tuple(map(usual.index, opposite_classes))
    )


def _opposite_site(site: str) -> str:
    if not (parts := _SITE.fullmatch(site)):
        return ""
    row, place, half = parts.groups()
    if place != "z":
        place = str(int(place) + (1 if int(place) % 2 else -1))
    return row + place + half


def class_tangents(people: People, mirror: Mirror | None, rows: np.ndarray) -> np.ndarray:
    """Return the recentered class means' logarithms on these channels, (n_people, n_classes, ...).

    With a mirror, each is averaged with its mirror image. That is taken before channels are cut,
    so the cap in use need not be symmetric.
    """
    tangents = logm(people.pick(rows).recentered())
    if mirror is None:
        return tangents
    classes, opposite = list(mirror.classes), np.array(mirror.channels)[rows]
    if set(opposite) == set(rows):  # a symmetric cap's images need no new logarithms
        images = submatrices(tangents, (opposite[:, None] == rows).argmax(1))[:, classes]
    else:
        images = logm(people.pick(opposite).recentered())[:, classes]
    has_image = (people.counts[:, classes] > 0)[..., None, None]
    return np.where(has_image, (tangents + images) / 2, tangents)


def spatial_filter(tangents: np.ndarray, components: int | None) -> np.ndarray:
    """Return orthonormal columns that span where people's classes differ most."""
    n_channels = tangents.shape[-1]
    if components is None or components >= n_channels:
        return np.eye(n_channels)
    contrasts = tangents - tangents.mean(1, keepdims=True)
    return np.linalg.eigh((contrasts @ contrasts).mean((0, 1)))[1][:, -components:]
