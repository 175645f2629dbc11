"""Training windowed SP-MDM: its subjects' means, and how much each window counts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bci_online.decoders import geometry
from bci_online.decoders.gauge import FLOOR
from bci_online.decoders.geometry import as_vectors, congruence, submatrices, whitener
from bci_online.decoders.recipe import Mirror
from bci_online.decoders.scaling import fit_slope, fit_weights
from bci_online.decoders.source import Source
from bci_online.decoders.subject import Subject, fold_numbers
from bci_online.decoders.windowed import WindowedSource, by_phase, class_averages, directions
from bci_online.eeg.markers import REST

_FOLDS = 8
_PRIOR_TRIALS = 400  # the windows count the same until about this many trials say otherwise


class Summary(NamedTuple):
    """One subject on some channels: references, and tangent vectors at them."""

    reference: np.ndarray  # (p, p), of whole epochs in the decoded band
    whole: np.ndarray  # (n_classes, p, p)
    references: np.ndarray  # (n_bands, p, p)
    windows: np.ndarray  # (n_classes, n_bands, n_phases, p, p)
    trials: np.ndarray  # (n_trials, n_bands, n_windows, d), less their mean


def summarised(subject: Subject, segments: np.ndarray, rows: np.ndarray) -> Summary:
    """Return a subject's summary, which is worked out once."""
    if (key := (segments.tobytes(), rows.tobytes())) not in subject.kept:
        whole = submatrices(subject.matrices, rows)
        windows = submatrices(subject.trials[:, segments], rows)
        reference, references = geometry.rough_mean(whole), geometry.rough_mean(windows.mean(2))
        tangents = geometry.logm(congruence(windows, whitener(references)[:, None]), FLOOR)
        subject.kept[key] = Summary(
            reference,
            class_averages(geometry.logm(congruence(whole, whitener(reference))), subject),
            references,
            class_averages(by_phase(tangents), subject),
            as_vectors(tangents - tangents.mean(0)).astype(np.float32),
        )
    return subject.kept[key]


def source_of(
    subjects: Sequence[Subject], segments: np.ndarray, weights: np.ndarray, mirror: Mirror | None
) -> WindowedSource:
    """Return the source, in float32: a whole cap's file then stays small."""
    rows = np.arange(subjects[0].trials.shape[-1])
    for subject in subjects:
        if "means" not in subject.kept:
            one = summarised(subject, segments, rows)
            whole = _away_from(one.reference, one.whole)
            windows = _away_from(one.references[:, None], one.windows)
            means = (one.reference, whole, one.references, windows)
            subject.kept["means"] = tuple(map(_stored, means))
    columns = zip(*(subject.kept["means"] for subject in subjects), strict=True)
    overall, class_means, references, window_means = map(np.array, columns)
    return WindowedSource(
        overall,
        class_means,
        np.array([subject.counts for subject in subjects]),
        mirror,
        references=references,
        window_means=window_means,
        segments=segments,
        weights=weights,
    ).made_of(subjects)


def with_rest(
    source: WindowedSource, rests: Sequence[np.ndarray], classes: tuple[str, ...]
) -> Source:
    """Add rest as a further class, from each subject's (n_trials, n_segments, p, p) before cues."""
    wholes, windows = [], []
    for trials, reference, references in zip(rests, source.means, source.references, strict=True):
        reference, references = reference.astype(float), references[:, None].astype(float)
        whole = geometry.logm(congruence(trials[:, 0], whitener(reference))).mean(0)
        wholes.append(_stored(_away_from(reference, whole)))
        # The first second may still hold the last trial's rebound, and rest has no phases.
        later = trials[:, source.segments[:, source.segments.shape[1] // 3 :]]
        steady = geometry.logm(congruence(later, whitener(references)), FLOOR).mean((0, 2))[:, None]
        windows.append(
            _stored(_away_from(references, steady)).repeat(source.window_means.shape[3], 1)
        )
    mirror = source.mirror and Mirror(
        source.mirror.channels, (*source.mirror.classes, len(classes))
    )
    return replace(
        source,
        class_means=np.concatenate([source.class_means, np.array(wholes)[:, None]], axis=1),
        window_means=np.concatenate([source.window_means, np.array(windows)[:, None]], axis=1),
        counts=np.column_stack([source.counts, list(map(len, rests))]),
        mirror=mirror,
        classes=(*classes, REST),
        picked=classes,
    )


def window_weights(
    subjects: Sequence[Subject], segments: np.ndarray, rows: np.ndarray, mirror: Mirror | None
) -> np.ndarray:
    """Fit the weights on single trials, each scored by directions made without its subject."""
    equal = np.ones(segments.shape)
    if len(subjects) < 2:
        return equal
    summaries = [summarised(subject, segments, rows) for subject in subjects]
    counts = np.array([subject.counts for subject in subjects])
    symmetric = mirror and {mirror.channels[row] for row in rows} == set(rows)
    outline = Source(counts, counts, counts, mirror if symmetric else None)
    prototypes = outline.mirrored(rows, lambda _: np.array([one.windows for one in summaries]))
    folds = np.array([numbers[0] for numbers in fold_numbers(subjects, _FOLDS)])
    without = {
        fold: as_vectors(directions(prototypes[folds != fold], counts[folds != fold], len(equal.T)))
        for fold in set(folds)
    }
    by_subject = [
        np.vecdot(one.trials[:, None], without[fold].astype(np.float32))
        for one, fold in zip(summaries, folds, strict=True)
    ]
    scores = np.concatenate(by_subject, dtype=float).reshape(-1, counts.shape[1], equal.size)
    labels = np.concatenate([subject.labels for subject in subjects])
    common = fit_slope(scores.sum(-1), labels) * equal.ravel()
    precisions = (_PRIOR_TRIALS * scores.var() + 1e-12) * equal.ravel()
    return fit_weights(scores, labels, common, precisions, np.ones(len(labels))).reshape(
        equal.shape
    )


def _away_from(reference: np.ndarray, tangents: np.ndarray) -> np.ndarray:
    return congruence(geometry.expm(tangents), geometry.power(reference, 0.5))


def _stored(matrices: np.ndarray) -> np.ndarray:
    return ((matrices + matrices.mT) / 2).astype(np.float32)
