"""A lab's own scikit-learn pipeline as a source: fitting it, running it and storing it.

Loading never runs code that the user didn't name. skops builds only the types that it trusts by
itself, those of `_REVIEWED`, and those defined in the file that the user gave with ``--decoder``.
"""

import contextlib
import importlib.util
import logging
import re
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import numpy as np

from bci_online.decoders.members import Member
from bci_online.decoders.source import Source
from bci_online.decoders.subject import Subject
from bci_online.errors import UserError, require_extra

# Read for what they do when their state is set: each only keeps it.
_REVIEWED = (
    "mne.decoding.csp.CSP",
    "mne.decoding.transformer.Scaler",
    "mne.decoding.transformer.Vectorizer",
    "pyriemann.classification.FgMDM",
    "pyriemann.classification.MDM",
    "pyriemann.classification.TSClassifier",
    "pyriemann.estimation.Covariances",
    "pyriemann.preprocessing.Whitening",
    "pyriemann.spatialfilters.CSP",
    "pyriemann.tangentspace.FGDA",
    "pyriemann.tangentspace.TangentSpace",
)
_SLICE_KEYS = ("X_target_unlabeled", "X_target_labeled", "y_target_labeled")
_LEAST_PROBABILITY = 1e-12
logger = logging.getLogger(__name__)


class PipelineError(UserError):
    """The user's own code failed."""


def names_a_file(decoder: str | None) -> bool:
    """Whether a decoder is given as FILE.py:NAME."""
    return bool(decoder and re.search(r"\.py(:|$)", decoder, re.IGNORECASE))


@contextlib.contextmanager
def _blamed(spec: str) -> Iterator[None]:
    """Give a failure as the user's own error, with the last line of their file that it passed."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        logger.info("The pipeline failed", exc_info=True)
        name = Path(spec.rpartition(":")[0]).name
        frames = traceback.extract_tb(error.__traceback__)
        last = [frame for frame in frames if Path(frame.filename).name == name] or frames
        place = f"{last[-1].filename}, line {last[-1].lineno}"
        raise PipelineError(f"{spec} failed in {place}: {type(error).__name__}: {error}") from None


def _module(spec: str) -> ModuleType:
    """Run the user's file. Its module has the same name wherever the file lies."""
    path, _, name = spec.rpartition(":")
    if not (Path(path).is_file() and name.isidentifier()):
        raise UserError(f"--decoder {spec} is not FILE.py:NAME with a file that exists.")
    module_name = f"bci_online_pipeline_{re.sub(r'[^0-9A-Za-z]', '_', Path(path).stem)}"
    source, known = Path(path).read_bytes(), sys.modules.get(module_name)
    if known and vars(known).get("__source__") == source:
        return known
    found = importlib.util.spec_from_loader(module_name, None, origin=path)
    assert found
    module = importlib.util.module_from_spec(found)
    module.__file__, sys.modules[module_name] = path, module
    with _blamed(spec):
        exec(compile(source, path, "exec"), vars(module))
    vars(module)["__source__"] = source
    return module


def new_pipeline(spec: str) -> Any:
    """Return the unfitted classifier that ``FILE.py:NAME`` makes."""
    import sklearn

    path, _, name = spec.rpartition(":")
    with sklearn.config_context(enable_metadata_routing=True):
        if not callable(make := getattr(_module(spec), name, None)):
            raise UserError(f"{path} has no function called {name}.")
        with _blamed(spec):
            pipeline = make()
    if not (hasattr(pipeline, "fit") and hasattr(pipeline, "predict")):
        raise UserError(f"{name}() in {path} must return a scikit-learn classifier.")
    return pipeline


def asked_for(pipeline: Any) -> set[str]:
    """Return what a pipeline's ``fit`` requests by metadata routing, as MOABB would give it."""
    import sklearn
    from sklearn.utils.metadata_routing import get_routing_for_object

    with sklearn.config_context(enable_metadata_routing=True):
        return set(get_routing_for_object(pipeline).consumes("fit", ("subjects", *_SLICE_KEYS)))


@dataclass(frozen=True, eq=False)
class Training:
    """The trials that a pipeline is fitted on, with each one's class and subject."""

    signals: np.ndarray
    labels: np.ndarray
    subjects: np.ndarray

    def fitted(self, spec: str, **slice_: np.ndarray | None) -> Any:
        """Return a new pipeline, fitted on these trials and on what it asks for of a slice."""
        import mne
        import sklearn

        pipeline = new_pipeline(spec)
        offered = {"subjects": self.subjects, **slice_}
        given = {key: offered[key] for key in asked_for(pipeline) if key in offered}
        routed = sklearn.config_context(enable_metadata_routing=bool(given))
        with _blamed(spec), routed, mne.use_log_level("error"):
            pipeline.fit(self.signals.astype(float), self.labels, **given)
        return pipeline


@dataclass(frozen=True, eq=False, kw_only=True)
class PipelineMember(Member):
    """A fitted pipeline. It reads the samples, so no recentering reaches it."""

    spec: str
    pipeline: Any = field(repr=False)

    def behind(self, projection: np.ndarray) -> Self:
        return self

    def logits(self, trials: np.ndarray, signals: np.ndarray | None = None) -> np.ndarray:
        assert signals is not None
        epochs = signals.reshape(-1, 1, *signals.shape[-2:])
        with _blamed(self.spec):
            logits = np.array([self._one(epoch.copy()) for epoch in epochs])
            if not np.isfinite(logits).all():
                raise ValueError("its scores are not finite")
        return self.weight * logits.reshape(*signals.shape[:-2], -1)

    def _one(self, epoch: np.ndarray) -> np.ndarray:
        pipeline = self.pipeline
        if hasattr(pipeline, "predict_proba"):
            return np.log(np.maximum(pipeline.predict_proba(epoch)[0], _LEAST_PROBABILITY))
        if hasattr(pipeline, "decision_function"):
            scores = pipeline.decision_function(epoch)[0]
            return scores if np.ndim(scores) else np.array([0, scores])
        return (pipeline.classes_ == pipeline.predict(epoch)[0]).astype(float)


@dataclass(frozen=True, eq=False, kw_only=True)
class PipelineSource(Source):
    """A source whose one member is a pipeline.

    Attributes
    ----------
    spec : str
        ``FILE.py:NAME``. In a loaded model it is only a name to show, unless it is ``named``.
    pipeline
        Fitted without a slice. None if it could not be loaded without the user's file.
    training
        Kept for a pipeline that must be fitted again: for a slice, or as it can't be stored.
    asks
        What its ``fit`` requests.
    """

    spec: str
    n_times: int
    duration_s: float
    pipeline: Any = field(repr=False)
    training: Training | None = field(repr=False)
    asks: frozenset[str] = frozenset()
    named: bool = True

    @property
    def any_cap(self) -> bool:
        return False

    @property
    def reads_samples(self) -> bool:
        return True

    @property
    def takes_labels(self) -> bool:
        return "y_target_labeled" in self.asks

    @property
    def obstacle(self) -> str | None:
        if self.named or (self.pipeline is not None and self.asks.isdisjoint(_SLICE_KEYS)):
            return None
        return (
            f"This model needs the code that it was made with, which is never run unasked. "
            f"Name that file: --decoder {self.spec}"
        )

    def check_rate(self, rate: float) -> None:
        if abs(rate * self.duration_s - self.n_times) > 1.5:
            raise UserError(
                f"The pipeline was fitted at {self.n_times / self.duration_s:.0f} Hz, and this EEG "
                f"has {rate:g} Hz. Record at the same rate, or train it on recordings at this one."
            )

    def members(
        self, rows: np.ndarray, slice_: Subject | None = None, recentering: np.ndarray | None = None
    ) -> tuple[Member, ...]:
        pipeline, offered = self.pipeline, {}
        if slice_ is not None and len(slice_.labels) and self.takes_labels:
            offered = {"X_target_labeled": slice_.signals, "y_target_labeled": slice_.labels}
        elif slice_ is not None:
            offered = {"X_target_unlabeled": slice_.signals}
        if self.training and not self.asks.isdisjoint(offered):
            pipeline = self.training.fitted(self.spec, **offered)
        return (PipelineMember(np.eye(len(rows)), spec=self.spec, pipeline=pipeline),)

    def kept_for_storing(self) -> Self:
        """Let the training trials go, unless the pipeline must be fitted again."""
        storable = stored(self.pipeline, self.spec) is not None
        return (
            replace(self, training=None) if storable and self.asks.isdisjoint(_SLICE_KEYS) else self
        )


def stored(pipeline: Any, spec: str | None) -> bytes | None:
    """Return a fitted pipeline as skops keeps it, or None if it would not load again."""
    require_extra("skops", "pipelines", "Storing a pipeline")
    import skops.io

    try:
        content = skops.io.dumps(pipeline)
    except Exception:  # skops raises whatever the objects do
        return None
    return content if restored(content, spec) is not None else None


def restored(content: bytes, spec: str | None) -> Any:
    """Return a stored pipeline, or None if it needs types that nothing vouches for."""
    require_extra("skops", "pipelines", "Loading a pipeline")
    import skops.io

    trusted = list(_REVIEWED)
    if spec:
        module = _module(spec)
        own = (
            k for k, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__
        )
        trusted += (f"{module.__name__}.{name}" for name in own)
    try:
        return skops.io.loads(content, trusted=trusted)
    except Exception:
        return None
