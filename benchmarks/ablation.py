"""The SPD-Mani-Net paper's synthetic ablation: SPD-Net or a Siamese net, ReEig or shrinkage.

python benchmarks/ablation.py

The sizes and training settings are the paper's. The generator is ours: four classes differ in the
power of 8 of 30 mixed sources, while the other sources vary more from trial to trial.
"""

import time

import numpy as np
import torch

from bci_online.decoders.geometry import congruence, mean, whitener
from bci_online.decoders.members import NearestMean
from bci_online.decoders.net import Net, batch_loss
from bci_online.decoders.net_settings import PRESETS
from bci_online.eeg.features import covariance
from bci_online.threads import one_thread

SIZE, CLASSES, PER_CLASS, SEEDS = 30, 4, 100, 5
PAPER = PRESETS["synthetic"]


def spectral(matrices, function):
    values, vectors = torch.linalg.eigh(matrices)
    return (vectors * function(values)[..., None, :]) @ vectors.mT


class ReEigNet(Net):
    """The same BiMaps, with small eigenvalues clipped between them in place of shrinkage."""

    def forward(self, matrices):
        *inner, last = self.weights
        for weight in inner:
            matrices = spectral(weight.mT @ matrices @ weight, lambda values: values.clamp(1e-4))
        return last.mT @ matrices @ last


def generate(random):
    """Return training and test matrices, each (CLASSES, PER_CLASS, SIZE, SIZE)."""
    gains = random.normal(0, 0.3, (2, CLASSES, PER_CLASS, SIZE))
    gains[..., :8] = gains[..., :8] / 2 + 0.3 * np.tile(np.eye(CLASSES), 2)[:, None]
    sources = np.exp(gains)[..., None] * random.normal(size=(*gains.shape, 200))
    train, test = covariance(random.normal(size=(SIZE, SIZE)) @ sources)
    whitening = whitener(mean(train.reshape(-1, SIZE, SIZE)))  # the test set has no part in it
    return congruence(train, whitening), congruence(test, whitening)


def error_and_time(kind, siamese, train, test, seed):
    random = np.random.default_rng(seed)
    torch.manual_seed(seed)
    net = kind(PAPER.layer_sizes(SIZE, CLASSES), PAPER.model_copy(update={"seed": seed}))
    linear = torch.nn.Linear(PAPER.sizes[-1] ** 2, CLASSES, dtype=torch.float64)
    optimiser = torch.optim.SGD(linear.parameters(), PAPER.learning_rate)
    train, test, size = torch.from_numpy(train), torch.from_numpy(test), PAPER.batch_size // CLASSES
    classes = torch.arange(CLASSES)

    def logits(outputs):
        return linear(spectral(outputs, torch.log).flatten(0, 1).flatten(1))

    start = time.perf_counter()
    for _ in range(PAPER.epochs * PER_CLASS // size):
        outputs = net(train[:, random.choice(PER_CLASS, size, replace=False)])
        if siamese:
            batch_loss(outputs, PAPER.margin).backward()
        else:
            labels = classes.repeat_interleave(size)
            torch.nn.functional.cross_entropy(logits(outputs), labels).backward()
            optimiser.step()
            optimiser.zero_grad()
        net.descend(PAPER.learning_rate)
    seconds = time.perf_counter() - start
    labels = np.repeat(np.arange(CLASSES), PER_CLASS)
    with torch.no_grad():
        if siamese:
            mdm = NearestMean.of(net(train).flatten(0, 1).numpy(), labels)
            scores = np.array([mdm.scores(matrix) for matrix in net(test).flatten(0, 1).numpy()])
        else:
            scores = logits(net(test)).numpy()
    return 100 * np.mean(scores.argmax(1) != labels), seconds


if __name__ == "__main__":
    with one_thread():
        sets = [generate(np.random.default_rng(seed)) for seed in range(SEEDS)]
        print(f"{'Net':<10}{'Between BiMaps':<16}{'Error, % (SD)':<16}Training, s")
        for name, siamese in (("SPD-Net", False), ("Siamese", True)):
            for layer, kind in (("ReEig", ReEigNet), ("shrinkage", Net)):
                errors, seconds = np.transpose(
                    [error_and_time(kind, siamese, *data, seed) for seed, data in enumerate(sets)]
                )
                error = f"{errors.mean():.1f} ({errors.std(ddof=1):.1f})"
                print(f"{name:<10}{layer:<16}{error:<16}{seconds.mean():.1f}", flush=True)
