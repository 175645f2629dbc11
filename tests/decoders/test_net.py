from collections import namedtuple

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from pyriemann.geometry.distance import distance_riemann

from bci_online.decoders.members import embed
from bci_online.decoders.net import Net, batch_loss, contrastive_loss, squared_distance, train_net
from bci_online.decoders.net_settings import PRESETS, NetSettings

Pool = namedtuple("Pool", "matrices labels held_out")


@pytest.fixture(scope="module")
def pool(world):
    X, y = world.matrices(0, n=160)
    return Pool(X / X.mean(), y, np.arange(len(y)) < 40)


@pytest.mark.parametrize("shrink_last", [True, False])
def test_a_trained_net_is_orthonormal_positive_and_equal_in_numpy(pool, shrink_last):
    net = train_net(
        *pool, NetSettings(sizes=(5, 4, 3), gamma=0.1, shrink_last=shrink_last, epochs=3)
    )
    for weight in net.weights:
        assert_allclose((weight.T @ weight).detach(), np.eye(weight.shape[1]), atol=1e-12)
    outputs = net(torch.from_numpy(pool.matrices)).detach().numpy()
    assert_allclose(outputs, outputs.mT, atol=1e-12)
    assert np.linalg.eigvalsh(outputs).min() > 0
    assert_allclose(embed(pool.matrices, *net.folded()), outputs, atol=1e-12)


def test_training_is_seeded_gains_and_stops_by_the_held_out_trials(pool):
    settings, losses = NetSettings(sizes=(2,), learning_rate=0.2, epochs=200, patience=3), []
    net = train_net(*pool, settings, lambda _, loss: losses.append(loss))
    assert min(losses) < 0.8 * losses[0]
    assert len(losses) == np.argmin(losses) + 1 + 3
    best = train_net(*pool, settings.model_copy(update={"epochs": len(losses) - 3}))
    assert_array_equal(net.folded()[0], best.folded()[0])
    other = train_net(*pool, settings.model_copy(update={"seed": 1, "epochs": 1}))
    assert not np.allclose(net.folded()[0], other.folded()[0])


def test_the_loss_follows_its_definition(pool):
    first, second = pool.matrices[:10], pool.matrices[10:20]
    D, same = distance_riemann(first, second), np.arange(10) < 5
    margin = float(np.median(D))
    squared = squared_distance(torch.from_numpy(first), torch.from_numpy(second))
    expected = np.where(same, D**2, np.maximum(0, margin - D) ** 2).mean() / 2
    assert_allclose(contrastive_loss(squared, torch.from_numpy(same), margin), expected)


def test_gradients_match_finite_differences(pool):
    net = Net([6, 5, 3], NetSettings(gamma=0.1))
    batch = torch.from_numpy(pool.matrices[:8]).reshape(2, 4, 6, 6)

    def loss(first, second):
        weights = {"weights.0": first, "weights.1": second}
        return batch_loss(torch.func.functional_call(net, weights, batch), 5.0)

    assert torch.autograd.gradcheck(loss, tuple(net.weights))


@pytest.mark.parametrize("margin", [5.0, None])
def test_identical_pairs_have_finite_gradients(pool, margin):
    for matrix in (pool.matrices[0], np.eye(6)):
        net = Net([6, 4], NetSettings())
        batch_loss(net(torch.from_numpy(matrix).expand(2, 3, 6, 6)), margin).backward()
        assert net.weights[0].grad.abs().max() < 1e-6


def test_sizes_suit_any_cap():
    assert PRESETS["two-class-22"].layer_sizes(22, 2) == [22, 19, 16, 13, 10, 6]
    assert PRESETS["two-class-60"].layer_sizes(21, 2) == [21, 20, 6]
    assert NetSettings().layer_sizes(64, 4) == [64, 25, 10]
    assert NetSettings().layer_sizes(3, 2) == [3, 3]
