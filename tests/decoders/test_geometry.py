import numpy as np
import pytest
from numpy.testing import assert_allclose
from pyriemann.geometry.distance import distance_riemann
from pyriemann.geometry.geodesic import geodesic_riemann
from pyriemann.geometry.mean import mean_riemann
from sklearn.covariance import oas

from bci_online.decoders.geometry import congruence, distance, mean, towards, whitener
from bci_online.eeg.features import Features, covariance


def scattered(seed, spread=0.4):
    random = np.random.default_rng(seed)
    size = random.integers(2, 12)
    gains = random.lognormal(0, spread, (9, size, 1))
    mixing = random.normal(size=(size, size))
    return covariance(mixing @ (gains * random.normal(size=(9, size, 60))))


@pytest.mark.parametrize("seed", range(5))
def test_means_distances_and_geodesics_equal_pyriemanns(seed):
    X, weights = scattered(seed), np.arange(1.0, 10)
    theirs = mean_riemann(X, sample_weight=weights, tol=1e-12, maxiter=200)
    assert distance_riemann(mean(X, weights), theirs) < 1e-8
    assert_allclose(distance(X, whitener(X[0])), distance_riemann(X, X[0]), atol=1e-8)
    assert_allclose(towards(X[0], X[1], 0.3), geodesic_riemann(X[0], X[1], 0.3), atol=1e-8)


@pytest.mark.parametrize("seed", range(5))
def test_the_mean_of_widely_scattered_matrices_follows_any_congruence(seed):
    X = scattered(seed, spread=2.5)
    move = 1e-6 * np.random.default_rng(seed).normal(size=X[0].shape)  # as into volts
    assert distance(mean(congruence(X, move)), whitener(congruence(mean(X), move))) < 1e-5


def test_large_matrices_on_threads_give_the_bits_that_each_gives_alone():
    X = covariance(np.random.default_rng(0).normal(size=(2, 3, 100, 150)))
    whiteners = whitener(X[0])
    assert np.array_equal(whiteners, [whitener(one) for one in X[0]])
    alone = [[distance(*pair) for pair in zip(row, whiteners, strict=True)] for row in X]
    assert np.array_equal(distance(X, whiteners), alone)
    assert distance_riemann(mean(X[0]), mean_riemann(X[0], tol=1e-12)) < 1e-8


def test_covariances_follow_their_definitions():
    x = np.random.default_rng(0).normal(size=(5, 80)) * np.arange(1, 6)[:, None]
    sample = x @ x.T / 80
    assert_allclose(covariance(x), sample + 0.001 * sample.trace() / 5 * np.eye(5))
    features = Features(covariance="oas", window=(0, x.shape[1] / 100))
    assert_allclose(features.matrices(features.epoch(np.array([x, x]), 100, ()))[0], oas(x.T)[0])
    assert np.linalg.eigvalsh(covariance(0 * x)).min() > 0


def test_features_do_not_depend_on_the_rate():
    random = np.random.default_rng(0)
    hertz, phases = random.uniform(8, 30, (2, 4, 9, 1)), random.uniform(0, 7, (2, 4, 9, 1))

    def matrices(rate):
        waves = np.sin(2 * np.pi * hertz * np.arange(2 * rate) / rate + phases).sum(2)
        return Features().matrices(
            Features().epoch(np.repeat(waves[:1], 2, 0), rate, tuple("abcd"))
        )

    assert distance(matrices(160), whitener(matrices(4096))).max() < 0.05
