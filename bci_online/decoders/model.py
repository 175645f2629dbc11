"""The one model interface: calibrate it, update it, and have it predict an epoch."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bci_online.decoders.geometry import congruence, mean, power, submatrices, towards, whitener
from bci_online.decoders.labeled import balancing_weights, weigh_labels
from bci_online.decoders.members import Member
from bci_online.decoders.potato import Potato
from bci_online.decoders.scaling import log_softmax
from bci_online.decoders.source import Source
from bci_online.eeg.channels import MIN_CHANNELS
from bci_online.eeg.features import Epoch, Features
from bci_online.errors import UserError

_ADAPTATION_RATE = 0.05
METHODS = {  # how a methods paragraph names each decoder
    "sp-mdm": "the minimum mean Riemannian distance to the source people's class means (SP-MDM)",
    "mdm": "the minimum Riemannian distance to the class means (MDM)",
    "tangent": "logistic regression in the tangent space",
    "spd-mani-net": "SPD-Mani-Net (Peng et al., 2023)",
    "spd-mani-net-reg": "SPD-Mani-Net with inter-subject regularisation (Peng et al., 2023)",
    "none": "a ridge classifier in the tangent space",
}


@dataclass(frozen=True, eq=False)
class Prediction:
    """``logits`` are log probabilities up to a constant, in the order of the model's classes."""

    logits: np.ndarray
    artifact: bool

    @property
    def probabilities(self) -> np.ndarray:
        """Each class's probability."""
        return np.exp(log_softmax(self.logits))


@dataclass(frozen=True, eq=False)
class Target:
    """The target domain: the person that a model is calibrated to.

    Attributes
    ----------
    trials : ndarray, shape (n_trials, n_segments, p, p)
        The clean trials' covariances.
    labels : ndarray of int, shape (n_trials,), or None
    recentering : ndarray, shape (n_segments, p, p)
        The whitener of each segment's reference.
    """

    trials: np.ndarray
    labels: np.ndarray | None
    recentering: np.ndarray
    potato: Potato | None


@dataclass(frozen=True, eq=False)
class Model:
    """An immutable decoder with its preprocessing. Its logits are the sum of its members'.

    Attributes
    ----------
    channels
        Those that it decodes: all of ``source_channels``, or some, in the same order.
    features
        The bands and windows that it needs.
    origin
        Where it comes from, as JSON. ``files`` lists the training files' SHA-256.
    source
        None for a blank model, which only a labeled calibration can make predict.
    target
        None until it is calibrated. Then the ``members`` score recentered matrices.
    participant
        Whose calibration it is, if that is known.
    file
        The bytes that it was loaded from, if it was.
    """

    decoder: str
    classes: tuple[str, ...]
    channels: tuple[str, ...]
    features: Features = field(default_factory=Features)
    origin: dict[str, Any] = field(default_factory=dict, repr=False)
    source: Source | None = field(default=None, repr=False)
    source_channels: tuple[str, ...] = field(default=(), repr=False)
    target: Target | None = field(default=None, repr=False)
    members: tuple[Member, ...] = field(default=(), repr=False)
    participant: str = ""
    file: bytes | None = field(default=None, repr=False)

    @cached_property
    def sha256(self) -> str | None:
        """The hash of its file."""
        return None if self.file is None else hashlib.sha256(self.file).hexdigest()

    @property
    def calibration(self) -> str:
        """``unlabeled``, ``labeled``, or ``none`` if it is fitted to nobody."""
        if self.target is None:
            return "none"
        return "unlabeled" if self.target.labels is None else "labeled"

    def trained_on(self, sha256: str) -> bool:
        """Whether the file with this hash was among the training files."""
        return sha256 in self.origin.get("files", ())

    def calibrated_on(self, epoch: Epoch) -> bool:
        """Whether this very epoch is among the target's."""
        if self.target is None:
            return False
        # Off the diagonal, a covariance is the same whichever other channels there were.
        own, new = self.target.trials[:, 0, 0, 1], self.matrices(epoch)[0, 0, 1]
        return bool(np.isclose(own, new, rtol=1e-9, atol=0).any())

    def serves(self, channels: Sequence[str]) -> bool:
        """Whether the model can be cut down to these channels."""
        return not self._objection(channels)

    def check_channels(self, channels: Sequence[str]) -> None:
        """Raise a UserError unless it `serves` these channels."""
        if objection := self._objection(channels):
            raise UserError(objection)

    def _objection(self, channels: Sequence[str]) -> str | None:
        if len(channels) < MIN_CHANNELS:
            return f"Decoding needs {MIN_CHANNELS} or more electrodes. Drop fewer."
        if self.source is None:
            return None
        remedy = (
            f"Train one for this cap: bci-online train DATA --decoder {self.decoder} "
            f"--channels {','.join(channels)} --out MODEL"
        )
        if unknown := [name for name in channels if name not in self.source_channels]:
            return f"The model was trained without {', '.join(unknown)}. {remedy}"
        missing = [name for name in self.source_channels if name not in channels]
        if missing and self.source.trained:
            cause = f"This {self.decoder} model cannot do without {', '.join(missing)}."
            return f"{cause} Use --model starter, which serves any cap. Or: {remedy}"
        return None

    def in_order(self, channels: Sequence[str]) -> tuple[str, ...]:
        """Check these channels, and return them in the source's order."""
        self.check_channels(channels)
        return tuple(sorted(channels, key=self.source_channels.index if self.source else str))

    def for_cap(self, channels: Sequence[str]) -> Self:
        """Cut the model down to these channels. A calibration stays one, and a source gets none."""
        channels = self.in_order(channels)
        if self.target is None:
            members = self.source.members(self._rows(channels), None) if self.source else ()
            return replace(self, channels=channels, members=members, file=None)
        if channels == self.channels:
            return self
        if unknown := [name for name in channels if name not in self.channels]:
            raise UserError(
                f"The calibration was made without {', '.join(unknown)}. "
                "Leave that out with --channels, or calibrate again."
            )
        rows = np.array([self.channels.index(name) for name in channels])
        return self.calibrate(channels, submatrices(self.target.trials, rows), self.target.labels)

    def calibrate(
        self, channels: Sequence[str], trials: np.ndarray, labels: np.ndarray | None = None
    ) -> Self:
        """Return the source, fitted to a person's slice. Any earlier calibration is left behind.

        Parameters
        ----------
        channels : sequence of str, length p
            As `in_order` gives them.
        trials : ndarray, shape (n_trials, n_segments, p, p)
        labels : ndarray of int, shape (n_trials,), optional
        """
        # All windows of a band share the reference of its first.
        bands = [band for band, _ in self.features.segments]
        weights = None if labels is None else balancing_weights(labels)
        means = {band: mean(trials[:, bands.index(band)], weights) for band in set(bands)}
        recentering = whitener(np.array([means[band] for band in bands]))
        n_bands = len(self.features.bands)
        potato = Potato.around(trials[:, :n_bands]) if n_bands > 1 else None
        target = Target(trials, labels, recentering, potato)
        members = self.source.members(self._rows(channels), means[bands[0]]) if self.source else ()
        model = replace(self, channels=tuple(channels), target=target, members=members, file=None)
        if labels is None:
            return model
        recentered = congruence(trials[:, 0], recentering[0])
        logits = model.logits(trials) if members else None
        trust, own = weigh_labels(recentered, labels, len(self.classes), logits)
        return replace(model, members=(*(member.times(trust) for member in members), own))

    def update(self, trials: np.ndarray) -> Self:
        """Return the model with its references moved towards trials that are already scored.

        Parameters
        ----------
        trials : ndarray, shape (n_trials, n_segments, p, p)
        """
        if self.target is None:
            return self
        references = power(self.target.recentering, -2)
        bands = [band for band, _ in self.features.segments]
        for matrices in trials[:, list(map(bands.index, bands))]:
            references = towards(references, matrices, _ADAPTATION_RATE)
        target = replace(self.target, recentering=whitener(references))
        return replace(self, target=target, file=None)

    def matrices(self, epoch: Epoch) -> np.ndarray:
        """Return the epoch's covariances on the model's channels, (n_segments, p, p)."""
        return self.features.matrices(epoch.pick(self.channels))

    def logits(self, trials: np.ndarray) -> np.ndarray:
        """Turn covariances, (..., n_segments, p, p), into logits, (..., n_classes), one by one."""
        terms = (one.weight * one.scores(trials[..., one.segment, :, :]) for one in self._folded)
        return sum(terms, np.zeros(1))

    def predict(self, epoch: Epoch) -> Prediction:
        """Decide one epoch, or one sliding window. Nothing else bears on the result."""
        matrices = self.matrices(epoch)
        potato = self.target and self.target.potato
        return Prediction(self.logits(matrices), potato.flags(matrices) if potato else False)

    @cached_property
    def _folded(self) -> tuple[Member, ...]:
        """The members, with the recentering folded into each."""
        if self.target is None:
            return self.members or self.for_cap(self.channels).members
        return tuple(one.behind(self.target.recentering[one.segment]) for one in self.members)

    def _rows(self, channels: Sequence[str]) -> np.ndarray:
        return np.array([self.source_channels.index(name) for name in channels])

    def describe(self) -> list[tuple[str, str]]:
        """Say what the model was trained on and what it needs."""
        (low, high), (start, end) = self.features.bands[0], self.features.window
        source, target = self.source, self.target
        trained_on, calibration = "nobody", "none yet"
        if source is not None:
            n_people, n_files = len(source.counts), len(self.origin.get("files", ()))
            trained_on = (
                f"{n_people} {'person' if n_people == 1 else 'people'}, "
                f"{source.counts.sum():.0f} trials, {n_files} file{'s' * (n_files != 1)}"
            )
        if target is not None:
            calibration = f"{len(target.trials)} {self.calibration} trials"
        needs = "all" if source and source.trained else "any two or more"
        rows = [
            ("Decoder", self.decoder),
            ("Classes", ", ".join(self.classes)),
            ("Channels", ", ".join(self.channels)),
            ("Needs", f"{needs} of these channels, at a rate above {2 * high:g} Hz"),
            ("Band", f"{low:g}-{high:g} Hz, causal Butterworth of order {self.features.order}"),
            ("Epoch", f"{start:g}-{end:g} s after the cue"),
            ("Trained on", trained_on),
            ("People", ", ".join(self.origin.get("people", ()))),
            ("Credit", self.origin.get("credit", "")),
            ("Calibration", calibration),
            ("Participant", self.participant),
        ]
        return [(name, text) for name, text in rows if text]
