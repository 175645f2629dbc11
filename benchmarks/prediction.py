"""One prediction and one calibration, ours beside pyRiemann's, on one thread each.

python benchmarks/prediction.py
"""

import time
from functools import partial

import numpy as np
from pyriemann.estimation import Covariances
from pyriemann.geometry.distance import distance_riemann
from pyriemann.preprocessing import Whitening

from bci_online.decoders.estimators import DECODERS
from bci_online.decoders.geometry import congruence, whitener
from bci_online.decoders.model import Model
from bci_online.decoders.potato import outliers
from bci_online.decoders.recipe import Mirror
from bci_online.decoders.source import Source
from bci_online.decoders.subject import Subject
from bci_online.eeg.features import RIDGE, Features, covariance
from bci_online.threads import one_thread

RATE = 160.0  # no sample is skipped at this rate, so both sides do the same sums
CLASSES = ("left", "right")
WHOLE_EPOCH = {name: kind for name, kind in DECODERS.items() if "components" in kind().get_params()}
random = np.random.default_rng(0)


def signals(*shape):
    """Return 2 s of spatially mixed noise, with the shape (..., n_channels, n_times)."""
    mixing = np.eye(shape[-1]) + random.normal(size=shape[-1:] * 2) / shape[-1]
    return 10 * mixing @ random.normal(size=(*shape, round(2 * RATE)))


def milliseconds(*jobs, seconds=2.0):
    """Return each job's median time. They take turns, so that other load falls on all alike."""
    rounds, deadline = [], time.perf_counter() + seconds
    while len(rounds) < 5 or time.perf_counter() < deadline:
        stamps = [time.perf_counter()]
        for job in jobs:
            job()
            stamps.append(time.perf_counter())
        rounds.append(np.diff(stamps))
    return 1000 * np.median(rounds, axis=0)


def model_and_slice(decoder, source):
    names = tuple(f"E{k}" for k in range(source.means.shape[-1]))
    epochs = [Features().epoch(data, RATE, names) for data in signals(13, 2, len(names))]
    return Model(decoder, CLASSES, names, Features(), {}, source, names), epochs[:12], epochs[12]


def calibrate(model, epochs):
    trials = np.array(list(map(model.matrices, epochs)))
    return model.calibrate(model.channels, trials[~outliers(trials)])


def predict(model, epoch):
    return model.predict(model.features.epoch(epoch.data, RATE, epoch.channels))


def peer_covariances(signals):
    matrices = Covariances("scm", assume_centered=True).transform(signals)
    powers = np.trace(matrices, axis1=1, axis2=2)[:, None, None] / matrices.shape[-1]
    return matrices + RIDGE * powers * np.eye(matrices.shape[-1])


def against_pyriemann(n_channels, n_people):
    means = covariance(signals(n_people, 3, n_channels))
    people = (means[:, 0], means[:, 1:], np.full((n_people, 2), 20))
    plain, trials, epoch = model_and_slice("sp-mdm", Source(*people))
    mirror = Mirror(tuple(reversed(range(n_channels))), (1, 0))
    default, *_ = model_and_slice("sp-mdm", Source(*people, mirror, 8))
    published, ours = (calibrate(one, trials) for one in (plain, default))
    prototypes = congruence(means[:, 1:], whitener(means[:, :1]))

    def peer_calibration():
        return Whitening("riemann").fit(peer_covariances(np.array([t.data[0] for t in trials])))

    whitening = peer_calibration()

    def peer():
        (matrix,) = whitening.transform(peer_covariances(epoch.data[:1]))
        return np.mean([[distance_riemann(matrix, one) for one in own] for own in prototypes], 0)

    error = np.abs(published.predict(epoch).logits + peer()).max()
    theirs, *own = milliseconds(peer, *(partial(predict, m, epoch) for m in (published, ours)))
    calibrations = milliseconds(
        peer_calibration,
        partial(calibrate, default, trials),
    )
    print(
        f"{n_channels:>3} x {n_people:<3} {theirs:9.2f}",
        *(f"{ms:8.2f} ({theirs / ms:4.1f}x)" for ms in own),
        f"{error:8.0e} |",
        *(f"{ms:9.0f}" for ms in calibrations),
    )


def every_decoder(n_channels):
    persons = [
        Subject(covariance(signals(8, 1, n_channels)), np.arange(8) % 2, 2) for _ in range(2)
    ]
    times = []
    for name, kind in WHOLE_EPOCH.items():
        names = tuple(f"E{k}" for k in range(n_channels))
        blank = Model(name, CLASSES, names, source_channels=names)
        source = kind(components=8).train(
            persons * (8 if kind.by_subject else 1), blank, [True], []
        )
        model, trials, epoch = model_and_slice(name, source)
        ready = calibrate(model, trials)
        times += [*milliseconds(partial(predict, ready, epoch), seconds=0.3)]
    print(f"{n_channels:>8}", *(f"{ms:16.2f}" for ms in times))


if __name__ == "__main__":
    with one_thread():
        print("Median ms. Ours include the artifact potato, which the peer lacks.")
        print("'published' does the peer's sums; 'default' has the spatial filter.\n")
        print("channels   one SP-MDM prediction                       distance | calibration")
        print("x people       peer        published          default    error |", end="")
        print("      peer      ours")
        for size in ((8, 16), (21, 16), (21, 109), (64, 16), (64, 109)):
            against_pyriemann(*size)
        print("\nchannels", *(f"{name:>16}" for name in WHOLE_EPOCH))
        for n_channels in (8, 64, 256):
            every_decoder(n_channels)
