"""The immutable model that a session runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from bci_online.decoders.classifier import Classifier, calibrated, uncalibrated
from bci_online.decoders.potato import Potato
from bci_online.decoders.source import Source
from bci_online.eeg.epoch import Epoch
from bci_online.eeg.features import Features
from bci_online.errors import UserError


@dataclass(frozen=True, eq=False)
class Prediction:
    """``probabilities`` are in the order of the model's classes."""

    probabilities: np.ndarray
    artifact: bool


@dataclass(frozen=True, eq=False)
class Slice:
    """A person's clean calibration trials, (n_trials, n_bands, p, p), and any class numbers."""

    matrices: np.ndarray
    labels: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Model:
    """A source decoder with its preprocessing and, once calibrated, one person's slice.

    Attributes
    ----------
    channels
        Those that it decodes: all of ``source_channels``, or some, in the same order.
    origin
        Where it comes from, as JSON. ``files`` lists the training files' SHA-256.
    source
        None for a blank model, which only a labeled calibration can make predict.
    """

    decoder: str
    classes: tuple[str, ...]
    channels: tuple[str, ...]
    features: Features = field(default_factory=Features)
    origin: dict[str, Any] = field(default_factory=dict, repr=False)
    source: Source | None = field(default=None, repr=False)
    source_channels: tuple[str, ...] = field(default=(), repr=False)
    trials: Slice | None = field(default=None, repr=False)
    classifier: Classifier | None = field(default=None, repr=False)
    potato: Potato | None = field(default=None, repr=False)

    @property
    def calibrated(self) -> bool:
        """Whether it is fitted to a person, and so needs no new slice."""
        return self.trials is not None

    def trained_on(self, sha256: str) -> bool:
        """Whether the file with this hash was among the training files."""
        return sha256 in self.origin.get("files", ())

    def calibrated_on(self, epoch: Epoch) -> bool:
        """Whether this very epoch is in the slice."""
        if self.trials is None:
            return False
        # Off the diagonal, a covariance is the same whichever other channels there were.
        own, new = self.trials.matrices[:, 0, 0, 1], self.matrices(epoch)[0, 0, 1]
        return bool(np.isclose(own, new, rtol=1e-9, atol=0).any())

    def check_channels(self, channels: Sequence[str]) -> None:
        """Raise a UserError unless the model can be cut down to these channels."""
        if len(channels) < 2:
            raise UserError(
                "Decoding needs two usable channels or more. Check the electrodes, "
                "and name the channels with --labels or choose others with --channels."
            )
        if self.source is None:
            return
        remedy = (
            f"Train one for this cap: bci-online train DATA --decoder {self.decoder} "
            f"--channels {','.join(channels)} --out MODEL"
        )
        if unknown := [name for name in channels if name not in self.source_channels]:
            raise UserError(f"The model was trained without {', '.join(unknown)}. {remedy}")
        missing = [name for name in self.source_channels if name not in channels]
        if missing and self.source.heads:
            raise UserError(
                f"This {self.decoder} model cannot do without {', '.join(missing)}. "
                f"Use --model starter, which serves any cap. Or: {remedy}"
            )

    def in_order(self, channels: Sequence[str]) -> tuple[str, ...]:
        """Check these channels, and return them in the source's order."""
        self.check_channels(channels)
        return tuple(sorted(channels, key=self.source_channels.index if self.source else str))

    def fitted_to(self, channels: Sequence[str], trials: Slice | None) -> "Model":
        """Start again from the source, with channels that are ``in_order`` and a slice of them."""
        rows = np.array([(self.source_channels or channels).index(name) for name in channels])
        classifier = potato = None
        if trials is not None:
            decoded = trials.matrices[:, 0]
            classifier = calibrated(self.source, rows, len(self.classes), decoded, trials.labels)
            potato = Potato.around(trials.matrices)
        elif self.source is not None:
            classifier = uncalibrated(self.source, rows)
        return replace(
            self, channels=tuple(channels), trials=trials, classifier=classifier, potato=potato
        )

    def matrices(self, epoch: Epoch) -> np.ndarray:
        """Return the epoch's covariances on the model's channels, (n_bands, p, p)."""
        return self.features.matrices(epoch.pick(self.channels))

    def predict(self, epoch: Epoch) -> Prediction:
        """Decide one epoch, or one sliding window. Nothing else bears on the result."""
        matrices = self.matrices(epoch)
        artifact = self.potato is not None and self.potato.flags(matrices)
        return Prediction(self._ready.probabilities(matrices[0]), artifact)

    @cached_property
    def _ready(self) -> Classifier:
        if classifier := self.classifier or self.fitted_to(self.channels, None).classifier:
            return classifier
        raise UserError(
            "With --model none there is nothing to decide by: use --calibration labeled."
        )

    def describe(self) -> list[tuple[str, str]]:
        """Say what the model was trained on and what it needs."""
        (low, high), (start, end) = self.features.bands[0], self.features.window
        source, trials = self.source, self.trials
        trained_on, calibration = "nobody", "none yet"
        if source is not None:
            n_people, n_files = len(source.people.counts), len(self.origin.get("files", ()))
            trained_on = (
                f"{n_people} {'person' if n_people == 1 else 'people'}, "
                f"{source.people.counts.sum():.0f} trials, {n_files} file{'s' * (n_files != 1)}"
            )
        if trials is not None:
            kind = "unlabeled" if trials.labels is None else "labeled"
            calibration = f"{len(trials.matrices)} {kind} trials"
        needs = "all" if source and source.heads else "any two or more"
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
        ]
        return [(name, text) for name, text in rows if text]


def blank_model(classes: Sequence[str], channels: Sequence[str]) -> Model:
    """Return the model of ``--model none``, which has no source people."""
    return Model("none", tuple(classes), tuple(channels))
