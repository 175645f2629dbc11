"""SPD-Mani-Net in torch: its layers and loss, its Siamese training, and its folding into arrays."""

import copy
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch

from bci_online.decoders.geometry import distance, expm, logm, whitener
from bci_online.decoders.members import NearestMean, embed
from bci_online.decoders.net_settings import NetSettings
from bci_online.decoders.scaling import fit_slope, log_likelihood
from bci_online.threads import one_thread

_RELATIVE_MARGIN = 2.5
_FEWEST_BATCHES = 5  # in an epoch
_PARTNERS = 2  # of its own class, and as many of others, for each trial of a batch


class Net(torch.nn.Module):
    """BiMap layers with orthonormal columns, alternating with shrinkage. All in float64."""

    def __init__(self, sizes: list[int], settings: NetSettings) -> None:
        super().__init__()
        random = np.random.default_rng(settings.seed)
        self.weights = torch.nn.ParameterList(
            _orthonormal(torch.from_numpy(random.normal(size=shape))) for shape in pairwise(sizes)
        )
        self.gammas = [settings.gamma] * (len(sizes) - 2) + [settings.gamma * settings.shrink_last]

    def forward(self, matrices: torch.Tensor) -> torch.Tensor:
        for weight, gamma in zip(self.weights, self.gammas, strict=True):
            matrices = weight.mT @ matrices @ weight
            level = matrices.diagonal(dim1=-2, dim2=-1).mean(-1)[..., None, None]
            matrices = (1 - gamma) * matrices + gamma * level * torch.eye(weight.shape[1])
        return matrices

    @torch.no_grad()
    def descend(self, learning_rate: float) -> None:
        """Step along each gradient's part that is tangent to the Stiefel manifold, and retract."""
        for weight in self.weights:
            overlap = weight.mT @ weight.grad
            tangent = weight.grad - weight @ (overlap + overlap.mT) / 2
            weight.copy_(_orthonormal(weight - learning_rate * tangent))
            weight.grad = None

    def folded(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the A and B for which `members.embed` equals `forward`."""
        projection = np.eye(len(self.weights[0]))
        shrinkage = np.zeros_like(projection)
        for weight, gamma in zip(self.weights, self.gammas, strict=True):
            projection = projection @ weight.detach().numpy()
            shrinkage = shrinkage + gamma * projection @ projection.T / weight.shape[1]
            projection = np.sqrt(1 - gamma) * projection
        return projection, shrinkage

    def member(self, matrices: np.ndarray, labels: np.ndarray) -> NearestMean:
        """Return the folded net, followed by the MDM of these trials' outputs."""
        projection, shrinkage = self.folded()
        mdm = NearestMean.of(embed(matrices, projection, shrinkage), labels)
        return replace(mdm, projection=projection, shrinkage=shrinkage)


def squared_distance(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """Return d^2. Gradients pass through eigenvalues alone, so equal ones do no harm."""
    factor = torch.linalg.inv(torch.linalg.cholesky(first))
    return torch.linalg.eigvalsh(factor @ second @ factor.mT).log().square().sum(-1)


def contrastive_loss(
    squared: torch.Tensor, same: torch.Tensor, margin: float | None
) -> torch.Tensor:
    """Return the mean loss of pairs at these squared distances."""
    distances = (squared + 1e-12).sqrt()  # the root of zero has no finite gradient
    reach = _RELATIVE_MARGIN * distances.mean().detach() if margin is None else margin
    return torch.where(same, squared, (reach - distances).clamp(min=0).square()).mean() / 2


def _orthonormal(matrix: torch.Tensor) -> torch.Tensor:
    columns, triangle = torch.linalg.qr(matrix)
    return columns * triangle.diagonal().sign()


@one_thread()
def train_net(
    trials: np.ndarray,
    labels: np.ndarray,
    held_out: np.ndarray,
    settings: NetSettings,
    on_epoch: Callable[[int, float], None] | None = None,
) -> Net:
    """Return the net as it was after the epoch that suited the held-out trials best."""
    n_classes = labels.max() + 1
    learning, checking = ~held_out, held_out
    if len(np.unique(labels[learning])) < n_classes or not checking.any():
        learning = checking = np.ones_like(learning)  # too few trials to spare any
    members = [np.flatnonzero(learning & (labels == label)) for label in range(n_classes)]
    matrices = torch.from_numpy(trials)
    random = np.random.default_rng(settings.seed)
    net = Net(settings.layer_sizes(matrices.shape[-1], n_classes), settings)
    size = max(2, settings.batch_size // n_classes)
    n_batches = max(_FEWEST_BATCHES, learning.sum() // settings.batch_size)
    best, best_loss, best_epoch = net, np.inf, 0
    for epoch in range(1, settings.epochs + 1):
        for _ in range(n_batches):
            batch = np.array([random.choice(rows, size) for rows in members])
            batch_loss(net(matrices[random.permutation(batch)]), settings.margin).backward()
            net.descend(settings.learning_rate)
        with torch.no_grad():
            loss = _held_out_loss(net(matrices).numpy(), labels, members, checking)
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
