"""A model from JSON and named arrays, with every value checked."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bci_online.decoders.gauge import Gauge, Rest
from bci_online.decoders.learning import BLOCK_TRIALS, Block, Learnt, learning_parts
from bci_online.decoders.members import Linear, LogVariance, Member, NearestMean
from bci_online.decoders.model import Model, Target
from bci_online.decoders.model_header import (
    SIDES,
    Arrays,
    Header,
    MemberEntry,
    PipelineEntry,
)
from bci_online.decoders.pipeline import PipelineMember, PipelineSource, Training, restored
from bci_online.decoders.potato import Potato
from bci_online.decoders.source import Source
from bci_online.decoders.windowed import WindowedSource
from bci_online.eeg.markers import REST

MAX_PEOPLE = 2000
MAX_TRIALS = 10_000
_LARGEST = 1e40
_WORST_CONDITION = 1e12


def put_together(content: Any, arrays: Arrays, named: str | None) -> Model:
    """Build a model, or raise a ValueError that says what is wrong."""
    header = Header.model_validate(content)
    for names in (header.classes, header.channels, header.source_channels):
        _require(len(set(names)) == len(names), "a class or a channel is named twice")
    source = _source(header, arrays, named) if header.source_channels else None
    model = Model(
        header.decoder,
        header.classes,
        header.channels,
        header.features,
        content["origin"],
        source,
        header.source_channels,
        participant=header.participant,
    )
    if source and source.obstacle:
        return model
    if source or "slice" in arrays:
        _require(model.in_order(model.channels) == model.channels, "its channels are out of order")
    if "slice" not in arrays:
        return model
    size, n_segments = len(header.channels), len(header.features.segments)
    matrices = _positive(_array(arrays, "slice", None, n_segments, size, size))
    _require(2 <= len(matrices) <= MAX_TRIALS, f"a slice has 2 to {MAX_TRIALS} trials")
    labels = None
    if "slice_labels" in arrays or not (source or header.learnt):
        labels = _numbers(arrays, "slice_labels", len(header.classes), len(matrices))
    if header.version == 1:
        released = replace(model, as_released=True).calibrate(model.channels, matrices, labels)
        return replace(released, as_released=False)
    recentering = _positive(_array(arrays, "recentering", n_segments, size, size))
    potato = None
    if (n_bands := len(header.features.bands)) > 1:
        whiteners = _invertible(_array(arrays, "potato", n_bands, size, size))
        potato = Potato(whiteners, _array(arrays, "potato_radii", n_bands))
    members = _members(header, header.members, "member", arrays)
    if isinstance(source, PipelineSource):
        (member,) = source.members(np.arange(size))
        if "calibrated_pipeline" in arrays:
            assert isinstance(member, PipelineMember)
            fitted = restored(arrays["calibrated_pipeline"].tobytes(), named)
            member = replace(member, pipeline=fitted)
        members = (member,)
    _require(bool(members or header.learnt), "its members lack their segments")
    target = Target(matrices, labels, recentering, potato)
    learnt, rest = _learnt(header, arrays), _rest(header, arrays)
    return replace(model, target=target, members=members, learnt=learnt, rest=rest)


def _rest(header: Header, arrays: Arrays) -> Rest | None:
    if "rest_evidence" not in arrays:
        return None
    size, n_bands = len(header.channels), len(header.features.bands)
    n_readings = 1 + sum(name != REST for name in header.classes)
    gauge = Gauge(
        _positive(_array(arrays, "rest_recentering", size, size)),
        _array(arrays, "rest_directions", n_readings, size, size),
        _array(arrays, "rest_centre", n_readings),
        _array(arrays, "rest_precisions", n_bands, size, size),
        _array(arrays, "rest_limits", n_bands, 2),
    )
    offset, scale, imagery = _array(arrays, "rest_evidence", 3).tolist()
    rest = Rest(gauge, offset, scale, imagery, _array(arrays, "rest_cued", size, size))
    _require(rest.scale > 0, "its rest has no spread")
    return rest


def _members(
    header: Header, entries: Sequence[MemberEntry], prefix: str, arrays: Arrays
) -> tuple[Any, ...]:
    n_segments = len(header.features.segments)
    _require(all(one.segment < n_segments for one in entries), "its members lack their segments")
    return tuple(
        replace(
            _member(arrays, f"{prefix}{number}", len(header.channels), len(header.classes)),
            **entry.model_dump(exclude_unset=True),
        )
        for number, entry in enumerate(entries)
    )


def _learnt(header: Header, arrays: Arrays) -> Learnt | None:
    if header.learnt is None:
        return None
    members = _members(header, header.learnt.members, "own", arrays)
    parts = learning_parts(header.features)
    _require(set(parts) <= set(header.features.segments), "its members lack their segments")
    n_classes, blocks = len(header.classes), []
    for number, entry in enumerate(header.learnt.blocks):
        labels = _numbers(arrays, f"block{number}_labels", n_classes, None)
        _require(entry.n_taught <= len(labels) <= BLOCK_TRIALS, "a block has the wrong length")
        stack = (len(labels), len(parts))
        trials = _from_triangles(arrays, f"block{number}_trials", stack, len(entry.channels))
        logits = _array(arrays, f"block{number}_logits", len(labels), n_classes)
        blocks.append(Block(entry.channels, trials, logits, labels, entry.n_taught))
    return Learnt(tuple(blocks), header.learnt.trust, members)


def _pipeline(
    header: Header, entry: PipelineEntry, arrays: Arrays, named: str | None, *means: np.ndarray
) -> Source:
    training = pipeline = None
    if "training_signals" in arrays:
        signals = _array(
            arrays, "training_signals", None, len(header.source_channels), entry.n_times
        )
        labels = _numbers(arrays, "training_labels", len(header.classes), len(signals))
        training = Training(
            signals, labels, _numbers(arrays, "training_subjects", MAX_PEOPLE, len(signals))
        )
    if "pipeline" in arrays:
        pipeline = restored(arrays["pipeline"].tobytes(), named)
    elif training and named:
        pipeline = training.fitted(named)
    _require(pipeline is not None or not named, f"its pipeline does not load with {named}")
    about = entry.model_dump()
    about.update(spec=named or entry.spec, named=named is not None)
    return PipelineSource(
        means[0], means[1], arrays["counts"], pipeline=pipeline, training=training, **about
    )


def _source(header: Header, arrays: Arrays, named: str | None) -> Source:
    size, n_classes = len(header.source_channels), len(header.source_classes or header.classes)
    picked = header.classes if header.source_classes else ()
    _require(set(picked) <= set(header.source_classes), "its source lacks one of its classes")
    counts = _array(arrays, "counts", None, n_classes)
    _require(len(counts) <= MAX_PEOPLE, f"it holds more than {MAX_PEOPLE} people")
    _require((counts >= 0).all() and counts.any(0).all(), "a class has no trials")
    means = _from_triangles(arrays, "means", (len(counts),), size)
    class_means = _from_triangles(arrays, "class_means", counts.shape, size)
    if header.pipeline:
        return _pipeline(header, header.pipeline, arrays, named, means, class_means)
    if mirror := header.mirror:
        for order, length in ((mirror.channels, size), (mirror.classes, n_classes)):
            _require(sorted(order) == list(range(length)), "its mirror is no permutation")
    slopes = {key: _array(arrays, f"{side}_slopes", None, 2) for key, side in SIDES.items()}
    _require(all((table > 0).all() for table in slopes.values()), "a slope is not positive")
    if "window_means" in arrays:
        segments = _numbers(arrays, "window_segments", len(header.features.segments), None, None)
        stack = (*counts.shape, len(segments), min(2, segments.shape[1]))
        return WindowedSource(
            means,
            class_means,
            counts,
            mirror,
            slopes=slopes,
            classes=header.source_classes,
            picked=picked,
            references=_from_triangles(
                arrays, "window_references", (len(counts), len(segments)), size
            ),
            window_means=_from_triangles(arrays, "window_means", stack, size),
            segments=segments,
            weights=_array(arrays, "window_weights", *segments.shape),
        )
    trained = {}
    if header.decoder != "sp-mdm":
        trained = {key: _member(arrays, side, size, n_classes) for key, side in SIDES.items()}
    _require(bool(trained) or header.pull is None, "SP-MDM takes no pull")
    return Source(
        means,
        class_means,
        counts,
        mirror,
        header.components,
        header.pull,
        trained,
        slopes,
        header.source_classes,
        picked,
    )


def _member(arrays: Arrays, prefix: str, size: int, n_classes: int) -> Member:
    projection = _array(arrays, f"{prefix}_projection", size, None)
    inner = projection.shape[1]
    _require(inner <= size, "a projection has more outputs than inputs")
    _invertible(projection)
    if f"{prefix}_coefficients" in arrays:
        coefficients = _array(arrays, f"{prefix}_coefficients", n_classes, inner)
        return LogVariance(projection, coefficients, _array(arrays, f"{prefix}_bias", n_classes))
    if f"{prefix}_weights" in arrays:
        weights = _array(arrays, f"{prefix}_weights", n_classes, inner, inner)
        return Linear(projection, weights, _array(arrays, f"{prefix}_bias", n_classes))
    shrinkage = _array(arrays, f"{prefix}_shrinkage", size, size)
    spectrum = np.linalg.eigvalsh(shrinkage + shrinkage.T)
    _require(spectrum[0] >= -spectrum[-1] / _WORST_CONDITION, "its shrinkage is negative")
    means = _positive(_array(arrays, f"{prefix}_means", None, inner, inner))
    shares = _array(arrays, f"{prefix}_shares", len(means), n_classes)
    return NearestMean(projection, shrinkage, means, shares)


def _array(arrays: Arrays, name: str, *shape: int | None) -> np.ndarray:
    """Return a finite array of this shape, in which None stands for any length but zero."""
    _require(name in arrays, f"{name} is missing")
    array = arrays[name]
    fits = array.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    _require(fits and array.size > 0, f"{name} has the wrong shape, {array.shape}")
    _require(
        float(np.abs(array).max()) < _LARGEST, f"{name} holds values that are huge or not finite"
    )
    return array


def _numbers(arrays: Arrays, name: str, limit: int, *shape: int | None) -> np.ndarray:
    numbers = _array(arrays, name, *shape)
    _require(np.isin(numbers, range(limit)).all(), f"one of {name} is not a class or a segment")
    return numbers.astype(int)


def _from_triangles(arrays: Arrays, name: str, stack: tuple[int, ...], size: int) -> np.ndarray:
    rows, columns = np.triu_indices(size)
    triangles = _array(arrays, name, *stack, len(rows))
    matrices = np.empty((*stack, size, size), triangles.dtype)
    matrices[..., rows, columns] = matrices[..., columns, rows] = triangles
    try:  # there are many, and this is ten times as quick as their eigenvalues
        pivots = np.diagonal(np.linalg.cholesky(matrices.astype(float)), axis1=-2, axis2=-1) ** 2
    except np.linalg.LinAlgError:
        raise ValueError("a matrix is not positive definite") from None
    floor = np.maximum(pivots.max(-1) / _WORST_CONDITION, 1 / _LARGEST)
    _require((pivots.min(-1) > floor).all(), "a matrix is not positive definite")
    return matrices


def _positive(matrices: np.ndarray) -> np.ndarray:
    spectra = np.linalg.eigvalsh(matrices)
    floor = np.maximum(spectra[..., -1] / _WORST_CONDITION, 1 / _LARGEST)
    symmetric = np.abs(matrices - matrices.mT).max((-2, -1)) <= 1e-9 * spectra[..., -1]
    _require((symmetric & (spectra[..., 0] > floor)).all(), "a matrix is not positive definite")
    return matrices


def _invertible(projections: np.ndarray) -> np.ndarray:
    _positive(projections.mT @ projections)
    return projections


def _require(condition: bool | np.bool, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)
