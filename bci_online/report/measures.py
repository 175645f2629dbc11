"""What a session's EEG says of the person's skill, apart from that day's model."""

import contextlib
import hashlib
import json
import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from bci_online.errors import UserError
from bci_online.files import folder as files
from bci_online.parallel import side_by_side
from bci_online.report.cache import Cache
from bci_online.report.gaze import FEWEST_PER_CLASS
from bci_online.report.physiology import RHYTHMS
from bci_online.report.sessions import Session
from bci_online.report.survey import Survey
from bci_online.session.engine import Engine

_FEW = 4  # sessions, which don't pay for each worker's import of pyRiemann


@dataclass(frozen=True)
class Measures:
    """All but ``frozen_accuracy`` are of the whole trials that are not artifacts.

    Attributes
    ----------
    distinctiveness
        Lotte and Jeunet's (2018): the distance between the classes over that within them.
    erd, lateralisation
        By rhythm: the percent change of power opposite the cued hand, and how many points less it
        is than on the hand's own side.
    frozen_accuracy
        Of an earlier day's model on this session's test trials.
    r_squared
        By channel, at `physiology.FREQUENCIES`.
    """

    distinctiveness: float | None = None
    erd: dict[str, float] = field(default_factory=dict)
    lateralisation: dict[str, float] = field(default_factory=dict)
    frozen_accuracy: float | None = None
    r_squared: dict[str, list[float]] = field(default_factory=dict)


def has_pyriemann() -> bool:
    """Whether distinctiveness can be measured."""
    return find_spec("pyriemann") is not None


def final_model(session: Session) -> Path | None:
    """Return the model that a session ended with, if it was fitted to the person's labels."""
    protocol = session.protocol
    if not (session.repeatable and (protocol.personal or protocol.calibration == "labeled")):
        return None
    own = protocol.slice_size or protocol.learns
    path = session.folder / (files.CALIBRATED_MODEL if own else files.SOURCE_MODEL)
    return path if path.is_file() else None


def measures_of(
    frozen: Mapping[Session, Path | None], cache: Cache, waiting_for: Callable[[Session], None]
) -> dict[Session, Measures | str]:
    """Return each session's measures, or why it has none.

    ``frozen`` gives each its earlier model. ``waiting_for`` is told of those that must be read.
    """

    def attempt(session: Session) -> dict[str, Any] | str:
        try:
            return asdict(_measure(session, frozen[session]))
        except UserError as error:
            return str(error)

    names = {session: _made_from(session, path, cache) for session, path in frozen.items()}
    found = {session: cache.recall(name) for session, name in names.items()}
    new = [session for session in found if found[session] is None]
    with side_by_side(attempt, new, None if len(new) > _FEW else 1) as results:
        for session in new:
            waiting_for(session)
            found[session] = next(results)
            if isinstance(found[session], dict):  # a missing file may be back next time
                cache.keep(names[session], found[session])
    return {k: one if isinstance(one, str) else Measures(**one) for k, one in found.items()}


def _made_from(session: Session, frozen: Path | None, cache: Cache) -> str:
    # A replay's summary has its recordings' hashes, and it is measured on no others.
    stored = [session.folder / files.RECORDING] * session.live + [
        session.folder / files.SOURCE_MODEL
    ]
    made_from = (
        "measures",
        session.summary | {"settings": session.settings.model_dump(mode="json", exclude={"out"})},
        [list(vars(trial).values()) for trial in session.trials],
        [path and path.is_file() and cache.sha256(path) for path in (*stored, frozen)],
    )
    return hashlib.sha256(json.dumps(made_from, sort_keys=True).encode()).hexdigest()


def _measure(session: Session, frozen: Path | None) -> Measures:
    engine = _frozen_engine(session, frozen)
    survey = Survey(session, matrices=True, watch=engine.feed if engine else None)
    if survey.cues[: len(session.trials)] != [trial.label for trial in session.trials]:
        raise UserError("Its recording no longer has the cues that its results have.")
    opposite, same = survey.rhythms.by_side()
    return Measures(
        _distinctiveness(survey.matrices),
        _by_rhythm(opposite),
        _by_rhythm(same - opposite),
        _accuracy(session, engine) if engine else None,
        survey.rhythms.r_squared(),
    )


def _frozen_engine(session: Session, path: Path | None) -> Engine | None:
    """Return an engine that learns nothing, but is recentered if the session had a slice.

    Without that, the score would mostly tell how the cap sat.
    """
    with contextlib.suppress(UserError):  # such as a model that this cap can't serve
        if path and session.repeatable:
            plan = session.plan(
                model=str(path), learn=False, adaptive=False, decoder=None, band=None, window=None
            )
            model = plan.source
            # Recentering makes a model forget its labels, unless it has `learnt` them.
            keeps_labels = model.learnt or model.calibration != "labeled"
            recenters = session.protocol.slice_size and keeps_labels
            changes: dict[str, Any] = {"calibration": "unlabeled" if recenters else "none"}
            changes |= {"channels": ()} if model.target else {}
            return Engine(plan.settings.model_copy(update=changes), model)
    return None


def _accuracy(session: Session, engine: Engine) -> float | None:
    pairs = zip(session.trials, engine.status().trials, strict=False)
    tests = [again for trial, again in pairs if trial.phase == again.phase == "test"]
    if not any(trial.prediction for trial in tests):
        return None
    return sum(trial.prediction == trial.label for trial in tests) / len(tests)


def _distinctiveness(trials: list[tuple[str, np.ndarray]]) -> float | None:
    counts = Counter(label for label, _ in trials)
    if len(counts) < 2 or min(counts.values()) < FEWEST_PER_CLASS or not has_pyriemann():
        return None
    from pyriemann.classification import class_distinctiveness  # it is slow to import

    labels, matrices = map(np.array, zip(*trials, strict=True))
    return float(class_distinctiveness(matrices, labels))


def _by_rhythm(values: np.ndarray) -> dict[str, float]:
    pairs = zip(RHYTHMS, values.tolist(), strict=True)
    return {name: value for name, value in pairs if math.isfinite(value)}
