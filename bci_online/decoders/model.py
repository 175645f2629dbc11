"""The one model interface: calibrate it, update it, and have it predict an epoch."""

# ruff: noqa: SLF001 - a model works on the models that it returns
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bci_online.decoders import format_1
from bci_online.decoders.gauge import Rest
from bci_online.decoders.geometry import congruence, mean, power, submatrices, towards, whitener
from bci_online.decoders.learning import Block, Learnt, extended, learn, learning_parts
from bci_online.decoders.members import LinearStack, Member, stacked
from bci_online.decoders.potato import Potato
from bci_online.decoders.scaling import log_softmax
from bci_online.decoders.source import Source
from bci_online.decoders.subject import Subject, recentering_of
from bci_online.eeg.channels import MIN_CHANNELS
from bci_online.eeg.features import Epoch, Features, rows_of
from bci_online.errors import UserError

_ADAPTATION = 0.05  # of the way to each trial
_SAME_TRIAL = 0.01  # a relative difference that a change of format can make, and chance can't


@dataclass(frozen=True, eq=False)
class Prediction:
    """``logits`` are log probabilities up to a constant, in the order of the model's classes."""

    logits: np.ndarray
    artifact: bool
    gross: bool = False  # an artifact so large that the trial must teach nothing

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
    learnt
        What the person's labels have added, on this day and earlier ones.
    rest
        The person's rest, which self-paced commands need.
    trainer
        For a blank model: makes the source from the person's own labeled slice.
    as_released
        Whether it calibrates as release 0.1.0 did, to replay one of that release's sessions.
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
    learnt: Learnt | None = field(default=None, repr=False)
    rest: Rest | None = field(default=None, repr=False)
    trainer: Callable[[Subject, "Model"], Source] | None = field(default=None, repr=False)
    as_released: bool = False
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
        """Whether this very epoch is in the slice or among those learnt from, in any format."""
        if self.target is None:
            return False
        matrices, n_bands = self.matrices(epoch), len(self.features.bands)
        known = [(self.target.trials[:, :n_bands], matrices[:n_bands])]
        for block in self.learnt.blocks if self.learnt else ():
            shared = tuple(name for name in self.channels if name in block.channels)
            if len(shared) < MIN_CHANNELS:
                continue
            own, new = rows_of(block.channels, shared), rows_of(self.channels, shared)
            new_trial = submatrices(matrices[self._learning_segments], new)
            known.append((submatrices(block.trials, own), new_trial))
        return any(_holds(trials, trial) for trials, trial in known)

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
        if self.source.obstacle:
            return self.source.obstacle
        remedy = (
            f"Train one for this cap: bci-online train DATA --decoder {self.decoder} "
            f"--channels {','.join(channels)} --out MODEL"
        )
        if unknown := [name for name in channels if name not in self.source_channels]:
            return f"The model was trained without {', '.join(unknown)}. {remedy}"
        missing = [name for name in self.source_channels if name not in channels]
        if missing and not self.source.any_cap:
            cause = f"This {self.decoder} model cannot do without {', '.join(missing)}."
            return f"{cause} Use --model starter, which serves any cap. Or: {remedy}"
        return None

    def check_rate(self, rate: float) -> None:
        """Raise a UserError unless the model can decode EEG of this sampling rate."""
        self.features.check_rate(rate)
        if self.source:
            self.source.check_rate(rate)

    def in_order(self, channels: Sequence[str]) -> tuple[str, ...]:
        """Check these channels, and return them in the source's order."""
        self.check_channels(channels)
        return tuple(sorted(channels, key=self.source_channels.index if self.source else str))

    def for_classes(self, classes: Sequence[str]) -> Self:
        """Return the model for some of its source's classes, rest among them if it has that."""
        if set(classes) == set(self.classes):
            return self
        source = self.source
        known = (source.classes or self.classes) if source and source.any_cap else self.classes
        if not source or self.target or not set(classes) <= set(known):
            raise UserError(
                f"The model's classes are {', '.join(self.classes if self.target else known)}, not "
                f"{', '.join(classes)}. Train a model for those, or start without one: "
                "--model none --calibration labeled."
            )
        picked = replace(source, classes=known, picked=tuple(classes))
        return replace(self, classes=tuple(classes), source=picked)

    def for_learning(self) -> Self:
        """Return the model with the further bands that learning from labels needs."""
        features = self.features.with_parts(learning_parts(self.features))
        if self.as_released or features == self.features:
            return self
        if target := self.target:  # stand-ins, until there are trials in those bands
            old = [
                n if n < len(self.features.segments) else 0 for n in range(len(features.segments))
            ]
            target = replace(
                target, trials=target.trials[:, old], recentering=target.recentering[old]
            )
        return replace(self, features=features, target=target)

    def for_cap(self, channels: Sequence[str]) -> Self:
        """Cut the model down to these channels. A calibration stays one, and a source gets none."""
        channels = self.in_order(channels)
        if self.target is None:
            members = self.source.members(self.rows(channels)) if self.source else ()
            return replace(self, channels=channels, members=members, file=None)
        if channels == self.channels:
            return self
        if unknown := [name for name in channels if name not in self.channels]:
            raise UserError(
                f"The calibration was made without {', '.join(unknown)}. "
                "Leave that out with --channels, or calibrate again."
            )
        rows = rows_of(self.channels, channels)
        trials, labels = submatrices(self.target.trials, rows), self.target.labels
        model = self._recentered(channels, trials, labels, None)
        if self.learnt:
            return model.taught(self.learnt.blocks, self.learnt.same_day)
        return model if labels is None or self.origin.get("own") else model._as_in_format_1()

    def calibrate(
        self,
        channels: Sequence[str],
        trials: np.ndarray,
        labels: np.ndarray | None = None,
        signals: np.ndarray | None = None,
    ) -> Self:
        """Return the model recentered on a person's slice. It keeps what it has learnt of them.

        Parameters
        ----------
        channels : sequence of str, length p
            As `in_order` gives them.
        trials : ndarray, shape (n_trials, n_segments, p, p)
        labels : ndarray of int, shape (n_trials,), optional
            To learn from them, the model must be `for_learning`.
        signals : ndarray, shape (n_trials, p, n_times), optional
            The decoded band's samples, which a user's pipeline needs.
        """
        channels, model = tuple(channels), self
        if self.trainer and labels is not None:
            own = replace(self, channels=channels, source_channels=channels, trainer=None)
            source = self.trainer(Subject(trials, labels, len(self.classes), signals), own)
            model = replace(own, source=source, origin=self.origin | {"own": True})
        blocks = self.learnt.blocks if self.learnt else ()
        model = model._recentered(channels, trials, labels, signals)
        if self.as_released:
            return model if labels is None else model._as_in_format_1()
        if not model._learning_segments or (labels is None and not blocks):
            return model
        block = model._block(trials, labels, signals)
        if self.fits_labels_itself:  # its logits of the trials that it was fitted on say nothing
            block = replace(block, logits=0 * block.logits)
        return model.taught(extended(blocks, block, same_day=False), same_day=True)

    @property
    def fits_labels_itself(self) -> bool:
        """Whether the decoder learns from a labeled slice in a way of its own."""
        return bool(self.trainer or (self.source and self.source.takes_labels))

    def update(
        self,
        trials: np.ndarray,
        labels: np.ndarray | None = None,
        signals: np.ndarray | None = None,
    ) -> Self:
        """Return the model that has taken in trials which are already scored.

        With labels it learns from them. Without, its references move towards them. The
        parameters are those of `calibrate`.
        """
        if self.target is None:
            return (
                self if labels is None else self.calibrate(self.channels, trials, labels, signals)
            )
        if labels is not None:
            learnt = self.learnt or Learnt((), 1, ())
            block = self._block(trials, labels, signals)
            return self.taught(extended(learnt.blocks, block, learnt.same_day), same_day=True)
        references = power(self.target.recentering, -2)
        for matrices in trials:
            for group in map(list, self.features.groups):
                references[group] = towards(
                    references[group[0]], matrices[group].mean(0), _ADAPTATION
                )
        target = replace(self.target, recentering=whitener(references))
        return replace(self, target=target, file=None)

    def taught(self, blocks: Sequence[Block], same_day: bool) -> Self:
        """Return the calibrated model with the own members that these blocks give."""
        assert self.target
        trust, members, whiteners = learn(blocks, self.channels, self._learning_segments)
        recentering = self.target.recentering.copy()
        recentering[self._learning_segments] = whiteners
        target = replace(self.target, recentering=recentering)
        learnt = Learnt(tuple(blocks), trust, members, same_day)
        return replace(self, target=target, learnt=learnt, file=None)

    def matrices(self, epoch: Epoch) -> np.ndarray:
        """Return the epoch's covariances on the model's channels, (n_segments, p, p)."""
        return self.features.matrices(epoch.pick(self.channels))

    def logits(self, trials: np.ndarray, signals: np.ndarray | None = None) -> np.ndarray:
        """Turn covariances, (..., n_segments, p, p), into logits, (..., n_classes), one by one."""
        nothing = np.zeros((*trials.shape[:-3], len(self.classes)))
        return sum((term.logits(trials, signals) for term in self._terms), nothing)

    def predict(self, epoch: Epoch) -> Prediction:
        """Decide one epoch, or one sliding window. Nothing else bears on the result."""
        epoch = epoch.pick(self.channels)
        matrices, potato = self.features.matrices(epoch), self.target and self.target.potato
        artifact, gross = potato.flags(matrices) if potato else (False, False)
        return Prediction(self.logits(matrices, epoch.data[0]), artifact, gross)

    def prepare(self, channels: Sequence[str]) -> None:
        """Work ahead on a calibration on these channels, so that no decision waits as long."""
        if self.source:
            self.source.prepare(self.rows(self.in_order(channels)))

    def foresee(self, unfinished: Epoch) -> None:
        """Work ahead on an epoch's finished windows. A user's pipeline is shown only whole ones."""
        if not (self.source and self.source.reads_samples):
            _ = self.predict(unfinished).probabilities

    def _recentered(
        self,
        channels: tuple[str, ...],
        trials: np.ndarray,
        labels: np.ndarray | None,
        signals: np.ndarray | None,
    ) -> Self:
        weights = None if labels is None else 1 / np.bincount(labels)[labels]
        recentering = recentering_of(self.features, trials, mean(trials[:, 0], weights))
        n_bands = len(self.features.bands)
        potato = Potato.around(trials[:, :n_bands], self.as_released) if n_bands > 1 else None
        slice_ = Subject(
            trials, np.empty(0) if labels is None else labels, len(self.classes), signals
        )
        members = (
            self.source.members(self.rows(channels), slice_, recentering) if self.source else ()
        )
        target = Target(trials, labels, recentering, potato)
        return replace(
            self,
            channels=channels,
            target=target,
            members=members,
            learnt=None,
            rest=None,
            file=None,
        )

    def _as_in_format_1(self) -> Self:
        assert self.target
        assert self.target.labels is not None
        trials, labels = self.target.trials, self.target.labels
        recentered = congruence(trials[:, 0], self.target.recentering[0])
        logits = self.logits(trials) if self.members else None
        trust, own = format_1.weigh_labels(recentered, labels, len(self.classes), logits)
        return replace(self, members=(*(member.times(trust) for member in self.members), own))

    def _block(
        self, trials: np.ndarray, labels: np.ndarray | None, signals: np.ndarray | None
    ) -> Block:
        logits = replace(self, learnt=None).logits(trials, signals)
        known = np.zeros(len(trials), int) if labels is None else labels
        n_taught = 0 if labels is None else len(labels)
        return Block(self.channels, trials[:, self._learning_segments], logits, known, n_taught)

    @cached_property
    def _learning_segments(self) -> list[int]:
        parts, segments = learning_parts(self.features), self.features.segments
        return list(map(segments.index, parts)) if set(parts) <= set(segments) else []

    @cached_property
    def _terms(self) -> list[Member | LinearStack]:
        """The members, with the recentering folded into each."""
        if self.target is None:
            return stacked(self.members or self.for_cap(self.channels).members)
        members = self.members
        if self.learnt:
            members = (*(one.times(self.learnt.trust) for one in members), *self.learnt.members)
        return stacked(one.behind(self.target.recentering[one.segment]) for one in members)

    def rows(self, channels: Sequence[str]) -> np.ndarray:
        """Return where these channels are among the source's."""
        return rows_of(self.source_channels, tuple(channels))


def _holds(trials: np.ndarray, trial: np.ndarray) -> bool:
    """Whether any of the trials, (n_trials, n_segments, p, p), equals this one in every segment."""
    # The ridge on the diagonal depends on which other channels there were, but hardly.
    differences = np.square(trials - trial).sum((-2, -1)) / np.square(trial).sum((-2, -1))
    return bool((differences.max(1) < _SAME_TRIAL**2).any())
