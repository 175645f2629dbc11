"""A model as JSON and named arrays, and back, with every value checked."""

from dataclasses import asdict, fields
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from bci_online.decoders.heads import Head, Linear, NearestMean
from bci_online.decoders.model import Model, Slice
from bci_online.decoders.people import People
from bci_online.decoders.recipe import Mirror
from bci_online.decoders.source import Source
from bci_online.eeg.features import Features
from bci_online.eeg.header import MAX_CHANNELS

FORMAT_VERSION = 1
MAX_CLASSES = 32
MAX_PEOPLE = 2000
MAX_TRIALS = 10_000
_LARGEST = 1e40
_WORST_CONDITION = 1e12
_SIDES = {False: "unaligned", True: "aligned"}

Arrays = dict[str, np.ndarray]
Name = Annotated[str, Field(min_length=1, max_length=200)]


class Origin(BaseModel):
    """The parts of a model's origin that the program reads."""

    model_config = ConfigDict(extra="allow")

    people: list[str] = []
    files: list[str] = []
    credit: str = ""


class Header(BaseModel):
    """The content of ``model.json``."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    version: Literal[1]
    decoder: Name
    classes: tuple[Name, ...] = Field(min_length=2, max_length=MAX_CLASSES)
    channels: tuple[Name, ...] = Field(max_length=MAX_CHANNELS)
    source_channels: tuple[Name, ...] = Field(max_length=MAX_CHANNELS)
    features: Features
    origin: Origin
    mirror: Mirror | None = None
    components: int | None = Field(default=None, ge=1)
    pull: float | None = Field(default=None, ge=0, le=1)


def take_apart(model: Model) -> tuple[dict[str, Any], Arrays]:
    """Return what the file holds. A calibration is kept as its slice, and refitted from that."""
    header = {
        "version": FORMAT_VERSION,
        "decoder": model.decoder,
        "classes": model.classes,
        "channels": model.channels,
        "source_channels": model.source_channels,
        "features": model.features.model_dump(),
        "origin": model.origin,
    }
    arrays: Arrays = {}
    if source := model.source:
        header["mirror"] = source.mirror and asdict(source.mirror)
        header |= {"components": source.components, "pull": source.pull}
        rows, columns = np.triu_indices(len(model.source_channels))
        arrays["means"] = source.people.means[..., rows, columns]
        arrays["class_means"] = source.people.class_means[..., rows, columns]
        arrays["counts"] = source.people.counts
        for aligned, slopes in source.slopes.items():
            arrays[f"{_SIDES[aligned]}_slopes"] = slopes
        for aligned, head in source.heads.items():
            arrays |= {f"{_SIDES[aligned]}_{f.name}": getattr(head, f.name) for f in fields(head)}
    if model.trials:
        arrays["slice"] = model.trials.matrices
        if model.trials.labels is not None:
            arrays["slice_labels"] = model.trials.labels
    return header, arrays


def put_together(content: Any, arrays: Arrays) -> Model:
    """Build a model, or raise a ValueError that says what is wrong."""
    header = Header.model_validate(content)
    for names in (header.classes, header.channels, header.source_channels):
        _require(len(set(names)) == len(names), "a class or a channel is named twice")
    source = _source(header, arrays) if header.source_channels else None
    model = Model(
        header.decoder,
        header.classes,
        header.channels,
        header.features,
        content["origin"],
        source,
        header.source_channels,
    )
    if source or "slice" in arrays:
        _require(model.in_order(model.channels) == model.channels, "its channels are out of order")
    if "slice" not in arrays:
        return model
    size = len(header.channels)
    matrices = _positive(_array(arrays, "slice", None, len(header.features.bands), size, size))
    _require(2 <= len(matrices) <= MAX_TRIALS, f"a slice has 2 to {MAX_TRIALS} trials")
    labels = None
    if "slice_labels" in arrays or source is None:
        labels = _array(arrays, "slice_labels", len(matrices))
        _require(np.isin(labels, range(len(header.classes))).all(), "a label is not a class")
        labels = labels.astype(int)
    return model.fitted_to(model.channels, Slice(matrices, labels))


def _source(header: Header, arrays: Arrays) -> Source:
    size, n_classes = len(header.source_channels), len(header.classes)
    counts = _array(arrays, "counts", None, n_classes)
    _require(len(counts) <= MAX_PEOPLE, f"it holds more than {MAX_PEOPLE} people")
    _require((counts >= 0).all() and counts.any(0).all(), "a class has no trials")
    people = People(
        _from_triangles(arrays, "means", (len(counts),), size),
        _from_triangles(arrays, "class_means", counts.shape, size),
        counts,
    )
    if mirror := header.mirror:
        for order, length in ((mirror.channels, size), (mirror.classes, n_classes)):
            _require(sorted(order) == list(range(length)), "its mirror is no permutation")
    slopes = {key: _array(arrays, f"{side}_slopes", None, 2) for key, side in _SIDES.items()}
    _require(all((table > 0).all() for table in slopes.values()), "a slope is not positive")
    heads = {}
    if header.decoder != "sp-mdm":
        heads = {key: _head(arrays, side, size, n_classes) for key, side in _SIDES.items()}
    _require(bool(heads) or header.pull is None, "SP-MDM takes no pull")
    return Source(people, mirror, header.components, header.pull, heads, slopes)


def _head(arrays: Arrays, side: str, size: int, n_classes: int) -> Head:
    projection = _array(arrays, f"{side}_projection", size, None)
    inner = projection.shape[1]
    _require(inner <= size, "a projection has more outputs than inputs")
    _positive(projection.T @ projection)
    if f"{side}_weights" in arrays:
        weights = _array(arrays, f"{side}_weights", n_classes, inner, inner)
        return Linear(projection, weights, _array(arrays, f"{side}_bias", n_classes))
    shrinkage = _array(arrays, f"{side}_shrinkage", size, size)
    spectrum = np.linalg.eigvalsh(shrinkage + shrinkage.T)
    _require(spectrum[0] >= -spectrum[-1] / _WORST_CONDITION, "its shrinkage is negative")
    means = _positive(_array(arrays, f"{side}_means", None, inner, inner))
    shares = _array(arrays, f"{side}_shares", len(means), n_classes)
    return NearestMean(projection, shrinkage, means, shares)


def _array(arrays: Arrays, name: str, *shape: int | None) -> np.ndarray:
    """Return a finite array of this shape, in which None stands for any length but zero."""
    _require(name in arrays, f"{name} is missing")
    array = arrays[name]
    fits = array.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    _require(fits and array.size > 0, f"{name} has the wrong shape, {array.shape}")
    _require((np.abs(array) < _LARGEST).all(), f"{name} holds values that are huge or not finite")
    return array


def _from_triangles(arrays: Arrays, name: str, stack: tuple[int, ...], size: int) -> np.ndarray:
    rows, columns = np.triu_indices(size)
    triangles = _array(arrays, name, *stack, len(rows))
    matrices = np.empty((*stack, size, size))
    matrices[..., rows, columns] = matrices[..., columns, rows] = triangles
    return _positive(matrices)


def _positive(matrices: np.ndarray) -> np.ndarray:
    spectra = np.linalg.eigvalsh(matrices)
    floor = np.maximum(spectra[..., -1] / _WORST_CONDITION, 1 / _LARGEST)
    symmetric = np.abs(matrices - matrices.mT).max((-2, -1)) <= 1e-9 * spectra[..., -1]
    _require((symmetric & (spectra[..., 0] > floor)).all(), "a matrix is not positive definite")
    return matrices


def _require(condition: bool | np.bool, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)
