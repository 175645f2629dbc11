"""Training SPD-Mani-Net as a Siamese pair, until held-out people stop gaining."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch

from bci_online.decoders.geometry import distance, expm, logm, whitener
from bci_online.decoders.net import Net, contrastive_loss, squared_distance
from bci_online.decoders.net_settings import NetSettings
from bci_online.decoders.pool import Pool
from bci_online.decoders.scaling import fit_slope, log_likelihood

_FEWEST_BATCHES = 5  # in an epoch
_PARTNERS = 2  # of its own class, and as many of others, for each trial of a batch


@contextmanager
def _one_thread() -> Iterator[None]:
    """The matrices are so small that more threads only wait for each other, many times over."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@_one_thread()
def train_net(
    pool: Pool, settings: NetSettings, on_epoch: Callable[[int, float], None] | None = None
) -> Net:
    """Return the net as it was after the epoch that suited the held-out trials best."""
    n_classes = pool.labels.max() + 1
    learning, checking = ~pool.held_out, pool.held_out
    if len(np.unique(pool.labels[learning])) < n_classes or not checking.any():
        learning = checking = np.ones_like(learning)  # too few trials to spare any
    members = [np.flatnonzero(learning & (pool.labels == label)) for label in range(n_classes)]
    matrices = torch.from_numpy(pool.matrices)
    random = np.random.default_rng(settings.seed)
    net = Net(settings.layer_sizes(matrices.shape[-1], n_classes), settings)
    size = max(2, settings.batch_size // n_classes)
    n_batches = max(_FEWEST_BATCHES, learning.sum() // settings.batch_size)
    best, best_loss, best_epoch = net, np.inf, 0
    for epoch in range(1, settings.epochs + 1):
        for _ in range(n_batches):
            batch = np.array([random.choice(trials, size) for trials in members])
            batch_loss(net(matrices[random.permutation(batch)]), settings.margin).backward()
            net.descend(settings.learning_rate)
        with torch.no_grad():
            loss = _held_out_loss(net(matrices).numpy(), pool.labels, members, checking)
        if on_epoch:
            on_epoch(epoch, loss)
        if loss < best_loss:
            best, best_loss, best_epoch = copy.deepcopy(net), loss, epoch
        elif epoch - best_epoch >= settings.patience:
            break
    return best


def batch_loss(outputs: torch.Tensor, margin: float | None) -> torch.Tensor:
    """Pair up outputs of shape (n_classes, n, d, d), and return their contrastive loss.

    Each is in as many pairs within its class as across, which cancels most of the gradient's noise.
    """
    shifts = [(other, step) for other in (0, 1) for step in range(1, _PARTNERS + 1)]
    partners = torch.stack([outputs.roll(shift, (0, 1)) for shift in shifts])
    same = torch.tensor([not other for other, _ in shifts])[:, None, None]
    return contrastive_loss(squared_distance(outputs, partners), same, margin)


def _held_out_loss(
    outputs: np.ndarray, labels: np.ndarray, members: list[np.ndarray], checking: np.ndarray
) -> float:
    """Return the log loss of an MDM whose means are log-Euclidean, for speed."""
    means = expm(np.array([logm(outputs[trials]).mean(0) for trials in members]))
    scores = -distance(outputs[checking, None], whitener(means))
    logits = fit_slope(scores, labels[checking]) * scores
    return float(-log_likelihood(logits, labels[checking]) / len(logits))
