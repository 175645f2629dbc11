"""The affine-invariant geometry of positive definite matrices, on stacks (..., p, p).

This is pyRiemann's geometry, and tests hold the two equal. It is written on NumPy because a live
session cannot spare the seconds and the memory that importing pyRiemann takes.
"""

from collections.abc import Callable

import numpy as np

from bci_online.parallel import matrix_by_matrix

_TOLERANCE = 1e-9
_LAST_STEP = 1e-3  # Newton's method squares the error, so the step from here needs no check
_MAX_STEPS = 100


def spectral(matrices: np.ndarray, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Apply a function to the eigenvalues of symmetric matrices."""

    def apply(some: np.ndarray) -> np.ndarray:
        values, vectors = np.linalg.eigh(some)
        return (vectors * function(values)[..., None, :]) @ vectors.mT

    return matrix_by_matrix(apply, matrices)


def logm(matrices: np.ndarray, floor: float = 0.0) -> np.ndarray:
    """Return the logarithms of P + floor I, which are the tangent vectors at the identity."""
    return spectral(matrices, lambda values: np.log(values + floor))


def expm(matrices: np.ndarray) -> np.ndarray:
    """Return the matrix exponentials."""
    return spectral(matrices, np.exp)


def power(matrices: np.ndarray, exponent: float) -> np.ndarray:
    """Return the matrix powers."""
    return spectral(matrices, lambda values: values**exponent)


def whitener(matrices: np.ndarray) -> np.ndarray:
    """Return G^-1/2, the congruence that takes G to the identity."""
    return power(matrices, -0.5)


def congruence(matrices: np.ndarray, by: np.ndarray) -> np.ndarray:
    """Return W' P W."""
    return matrix_by_matrix(lambda middle, outer: outer.mT @ middle @ outer, matrices, by)


def submatrices(matrices: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Keep these channels, in this order."""
    size = matrices.shape[-1]
    return matrices.reshape(*matrices.shape[:-2], size * size).take(size * rows[:, None] + rows, -1)


def log_spectrum(matrices: np.ndarray, whiteners: np.ndarray) -> np.ndarray:
    """Return the logarithms of the eigenvalues of G^-1 P, given each G's whitener."""
    return np.log(matrix_by_matrix(np.linalg.eigvalsh, congruence(matrices, whiteners)))


def distance(matrices: np.ndarray, whiteners: np.ndarray) -> np.ndarray:
    """Return the distances d(P, G), given each G's whitener."""
    return np.sqrt(np.square(log_spectrum(matrices, whiteners)).sum(-1))


def towards(start: np.ndarray, end: np.ndarray, share: float) -> np.ndarray:
    """Go this share of the way along the geodesic."""
    return congruence(power(congruence(end, whitener(start)), share), power(start, 0.5))


def mean(matrices: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Return the Riemannian mean of (n, p, p) matrices, exactly symmetric."""
    factor = whitener(np.average(matrices, axis=0, weights=weights))
    shares = np.ones(len(matrices)) if weights is None else weights
    shares, last = shares / shares.sum(), np.inf
    for _ in range(_MAX_STEPS):
        pairs = matrix_by_matrix(_eigenpairs, congruence(matrices, factor))
        logs, vectors = np.log(pairs[:, 0]), pairs[:, 1:]
        gradient = np.tensordot(shares, (vectors * logs[:, None]) @ vectors.mT, 1)
        if (size := float(np.linalg.norm(gradient))) < _TOLERANCE:
            break
        halves = np.abs(logs[:, None] - logs[..., None]) / 2 + _TOLERANCE
        curvatures = shares[:, None, None] * halves / np.tanh(halves)
        if newton := size < last / 2:
            step, last = _newton_step(gradient, vectors, curvatures), size
        else:  # the cost's curvature lies between 1 and this bound, so this cannot overshoot
            step = 2 * gradient / (1 + curvatures[:, 0, -1].sum())
        factor = factor @ expm(-step / 2)
        if newton and size < _LAST_STEP:
            break
    result = np.linalg.inv(factor @ factor.T)
    return (result + result.T) / 2


def _eigenpairs(matrices: np.ndarray) -> np.ndarray:
    """Return the eigenvalues as a row above their vectors."""
    values, vectors = np.linalg.eigh(matrices)
    return np.concatenate([values[..., None, :], vectors], axis=-2)


def _newton_step(gradient: np.ndarray, vectors: np.ndarray, curvatures: np.ndarray) -> np.ndarray:
    """Solve by conjugate gradients, whose products cost far less than further eigenvectors."""
    vectors, curvatures = vectors.astype(np.float32), curvatures.astype(np.float32)
    step, residual, direction = 0 * gradient, gradient, gradient
    left = start = np.vdot(gradient, gradient)
    while left > max(min(0.01, start / 1e4) * start, _TOLERANCE**2 / 4):
        rotated = congruence(direction.astype(np.float32), vectors)  # a step need not be exact
        image = congruence(rotated * curvatures, vectors.mT).sum(0).astype(float)
        length = left / np.vdot(direction, image)
        step, residual = step + length * direction, residual - length * image
        before, left = left, np.vdot(residual, residual)
        direction = residual + left / before * direction
    return step


def rough_mean(matrices: np.ndarray) -> np.ndarray:
    """Return a Riemannian mean over the first axis, by one step from a scale-free arithmetic one.

    It is near enough to recenter by, at a tenth of the cost.
    """
    powers = np.trace(matrices, axis1=-2, axis2=-1)[..., None, None]
    start = np.mean(matrices / powers, axis=0)
    step = expm(logm(congruence(matrices, whitener(start))).mean(0))
    return congruence(step, power(start, 0.5))


def strongest(directions: np.ndarray, n: int) -> np.ndarray:
    """Keep the ``n`` lowest and highest eigenvalues of tangent vectors. The rest is noise."""
    size = directions.shape[-1]
    kept = (np.arange(size) < n) | (np.arange(size) >= size - n)
    return spectral(directions, lambda values: values * kept)


def triangles(matrices: np.ndarray) -> np.ndarray:
    """Return the upper triangles, row by row."""
    size = matrices.shape[-1]
    upper = np.ravel_multi_index(np.triu_indices(size), (size, size))
    return matrices.reshape(*matrices.shape[:-2], size * size).take(upper, -1)


def as_vectors(matrices: np.ndarray) -> np.ndarray:
    """Return symmetric matrices' upper triangles, scaled so that inner products stay the same."""
    rows, columns = np.triu_indices(matrices.shape[-1])
    return triangles(matrices) * np.where(rows == columns, 1, np.sqrt(2))


def from_vectors(vectors: np.ndarray) -> np.ndarray:
    """Undo `as_vectors`."""
    size = int(np.sqrt(2 * vectors.shape[-1]))
    rows, columns = np.triu_indices(size)
    matrices = np.empty((*vectors.shape[:-1], size, size))
    values = vectors / np.where(rows == columns, 1, np.sqrt(2))
    matrices[..., rows, columns] = matrices[..., columns, rows] = values
    return matrices
