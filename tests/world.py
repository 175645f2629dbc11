"""Simulated people, as matrices and as epochs."""

from dataclasses import dataclass, replace

import numpy as np

from bci_online.calibration.slice import Slice
from bci_online.decoders.estimators import DECODERS, SPDManiNet
from bci_online.decoders.learning import learning_parts
from bci_online.decoders.model import Model
from bci_online.decoders.net_settings import NetSettings
from bci_online.decoders.recipe import mirror_of
from bci_online.decoders.subject import Subject
from bci_online.eeg.chain import Cut
from bci_online.eeg.features import Features, covariance

FEATURES = Features().with_parts(learning_parts(Features()))
CLASSIC = ("sp-mdm", "mdm", "tangent", "spd-mani-net", "spd-mani-net-reg")


def epoch_of(bands, channels):
    """Return an epoch in which every narrow band is the decoded one."""
    return FEATURES.epoch(bands[[0, 1] + [0] * (len(FEATURES.filters) - 2)], 100.0, channels)


@dataclass
class World:
    """People in whom each class weakens one source: left that of C4, right C3, and so on."""

    channels: tuple = ("C4", "C3", "Cz", "CPz", "FC3", "FC4")
    names: tuple = ("left", "right", "feet", "tongue")

    def signals(self, seed, n=40, n_classes=2, weakening=0.7):
        """Return one person's (n, 2 bands, 6, 200) signals, and class numbers."""
        random = np.random.default_rng(seed)
        labels = np.concatenate([random.permutation(n_classes) for _ in range(n)])[:n]
        gains = random.lognormal(0, 0.1, (n, 2, 6, 1))
        gains[np.arange(n), 0, labels] *= weakening
        mixing = random.lognormal(2, 0.3) * (np.eye(6) + random.normal(0, 0.1, (6, 6)))
        return mixing @ (gains * random.normal(size=(n, 2, 6, 200))), labels

    def matrices(self, seed, **how):
        signals, labels = self.signals(seed, **how)
        return covariance(signals[:, 0]), labels

    def sources(self, **how):
        """Return X, y and subjects of four people."""
        X, y = zip(*(self.matrices(seed, **how) for seed in range(4)), strict=True)
        return np.concatenate(X), np.concatenate(y), np.repeat(np.arange(4), len(y[0]))

    def epochs(self, seed, **how):
        signals, labels = self.signals(seed, **how)
        return [epoch_of(x, self.channels) for x in signals], [self.names[k] for k in labels]

    def decoder(self, name, **parameters):
        decoder = DECODERS[name](**parameters)
        if isinstance(decoder, SPDManiNet):
            decoder.net = NetSettings(sizes=(5,), epochs=3, batch_size=32)
        return decoder

    def model(self, name):
        classes = self.names[:2]
        decoder = self.decoder(name, mirror=mirror_of(self.channels, classes), components=6)
        n_segments = len(FEATURES.segments)
        people = [
            Subject(X[:, None].repeat(n_segments, 1), y, 2) for X, y in map(self.matrices, range(4))
        ]
        origin = {"files": ["0" * 64], "people": list("abcd")}
        blank = Model(name, classes, self.channels, FEATURES, origin, source_channels=self.channels)
        return replace(blank, source=decoder.train(people, blank, (False, True), [np.arange(6)]))


def calibrate(source, channels, epochs, labels=None):
    """Calibrate on these epochs as a session would."""
    source = source.for_learning() if labels and not source.fits_labels_itself else source
    slice_ = Slice(source, len(epochs), labeled=labels is not None)
    cued = labels or [source.classes[n % 2] for n in range(len(epochs))]
    pairs = zip(cued, epochs, strict=True)
    slice_.cuts = {n: Cut(label, 0, 0, None, epoch) for n, (label, epoch) in enumerate(pairs)}
    return slice_.fit(channels)
