"""SPD-Mani-Net's layers and loss in torch, and their folding into NumPy arrays."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch

from bci_online.decoders.heads import NearestMean, embed
from bci_online.decoders.net_settings import NetSettings
from bci_online.decoders.pool import Pool

_RELATIVE_MARGIN = 2.5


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
        """Return the A and B for which `heads.embed` equals `forward`."""
        projection = np.eye(len(self.weights[0]))
        shrinkage = np.zeros_like(projection)
        for weight, gamma in zip(self.weights, self.gammas, strict=True):
            projection = projection @ weight.detach().numpy()
            shrinkage = shrinkage + gamma * projection @ projection.T / weight.shape[1]
            projection = np.sqrt(1 - gamma) * projection
        return projection, shrinkage

    def head(self, pool: Pool) -> NearestMean:
        """Return the folded net, followed by the MDM of the pool's outputs."""
        projection, shrinkage = self.folded()
        mdm = NearestMean.of(embed(pool.matrices, projection, shrinkage), pool.labels)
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
