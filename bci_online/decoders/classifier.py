"""A source decoder, fitted to one person: one matrix in, probabilities out."""

from dataclasses import dataclass, replace

import numpy as np

from bci_online.decoders.geometry import congruence, mean, power, whitener
from bci_online.decoders.heads import Head
from bci_online.decoders.labeled import balancing_weights, weigh_labels
from bci_online.decoders.scaling import log_softmax
from bci_online.decoders.source import Source, alignment


@dataclass(frozen=True, eq=False)
class Classifier:
    """Adds up its heads' weighted scores of the recentered matrix.

    Attributes
    ----------
    recentering : ndarray, shape (p, p)
        The whitener of the person's reference; without a calibration, the identity.
    terms
        Each is a weight and a head.
    """

    recentering: np.ndarray
    terms: tuple[tuple[float, Head], ...]

    def logits(self, matrix: np.ndarray) -> np.ndarray:
        """Return one matrix's log probabilities, up to a constant."""
        recentered = congruence(matrix, self.recentering)
        return sum((weight * head.scores(recentered) for weight, head in self.terms), np.zeros(1))

    def each(self, matrices: np.ndarray) -> np.ndarray:
        """Return the logits of each matrix, which never depend on the others."""
        return np.array([self.logits(matrix) for matrix in matrices])

    def probabilities(self, matrix: np.ndarray) -> np.ndarray:
        """Return one matrix's probability for each class."""
        return np.exp(log_softmax(self.logits(matrix)))


def uncalibrated(source: Source, rows: np.ndarray) -> Classifier:
    """Return the classifier that recenters nothing, at either end."""
    term = (source.slope(len(rows), False), source.head(rows, False))
    return Classifier(np.eye(len(rows)), (term,))


def calibrated(
    source: Source | None,
    rows: np.ndarray,
    n_classes: int,
    matrices: np.ndarray,
    labels: np.ndarray | None = None,
) -> Classifier:
    """Fit the source to a person's slice, whose matrices hold the source's channels ``rows``."""
    reference = mean(matrices, None if labels is None else balancing_weights(labels))
    classifier = Classifier(whitener(reference), ())
    if source is not None:
        # What is left of the alignment after recentering: nothing, except for +Reg.
        onward = power(reference, 0.5) @ alignment(reference, source.people.means, source.pull)
        term = (source.slope(len(rows), True), source.head(rows, True).behind(onward))
        classifier = replace(classifier, terms=(term,))
    if labels is None:
        return classifier
    recentered = congruence(matrices, classifier.recentering)
    source_logits = None if source is None else classifier.each(matrices)
    trust, own = weigh_labels(recentered, labels, n_classes, source_logits)
    terms = [(trust * slope, head) for slope, head in classifier.terms]
    return replace(classifier, terms=(*terms, (1.0, own)))
