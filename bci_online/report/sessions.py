"""A session's folder, read back: its results, and the way to its recordings."""

import contextlib
import csv
import hashlib
import json
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PureWindowsPath
from statistics import median
from typing import Any

from bci_online.atomic import newest
from bci_online.decoders.model_file import MODEL_SUFFIX, load_model
from bci_online.decoders.pipeline import names_a_file
from bci_online.eeg.features import Features
from bci_online.eeg.markers import REST
from bci_online.eeg.trial_status import TrialStatus
from bci_online.errors import UserError
from bci_online.files import folder as files
from bci_online.files.recording import open_recording
from bci_online.files.xdf_session import SessionRecording
from bci_online.report.cache import Cache
from bci_online.runtime.replay import ReplayPlan
from bci_online.session.control_scores import ControlScore
from bci_online.session.events import Trial
from bci_online.session.scores import Overlaps, Score, score
from bci_online.session.settings import ANONYMOUS, Settings

_DAMAGE = (OSError, ValueError, LookupError, TypeError, csv.Error)
_SUMMARY_KEYS = (
    *("kind", "started", "complete", "declared_rate", "measured_rate", "gaps", "lost_samples"),
    *("labels", "channels", "dropped", "notes", "warnings", "versions"),
)


@dataclass(frozen=True)
class Protocol:
    """How a session was calibrated and decoded, and whether its score is evidence.

    Attributes
    ----------
    model
        A hash of the source model, which the saved calibrations made from one model share.
    calibration, slice_size
        Of the calibration in the session itself: ``none`` and 0 if there was none.
    reused
        The kind of an earlier calibration that was used, if one was.
    personal
        Whether the model is the person's own, which goes from day to day or learns.
    """

    classes: tuple[str, ...]
    task: str
    decoder: str
    model: str
    calibration: str
    slice_size: int
    reused: str
    borrowed: bool
    adaptive: bool
    learns: bool
    personal: bool
    simulated: bool
    trained_on: bool
    model_name: str = field(compare=False)

    @property
    def pooled(self) -> "Protocol":
        """What a study pools by. A person's first day begins otherwise than their later ones."""
        return replace(self, calibration="", slice_size=0, reused="") if self.personal else self

    def __str__(self) -> str:
        steps = [f"an earlier {self.reused} calibration"] if self.reused else []
        if self.slice_size:
            steps.append(f"{self.calibration} calibration on {self.slice_size} trials")
        otherwise = "no calibration" if self.calibration else "each person's own models"
        remarks = {
            "adaptive": self.adaptive,
            "learning": self.learns,
            "borrowed from another participant": self.borrowed,
            self.task: self.task != "cues",
        }
        return ", ".join((" and ".join(steps) or otherwise, *filter(remarks.get, remarks)))


def _lineage(path: Path, cache: Cache | None) -> list[str]:
    """Return a saved calibration's kind and a hash of its source. Nothing for any other model."""

    def read() -> list[str]:
        model = load_model(path)
        source = (model.decoder, model.origin, model.features.bands, model.features.window)
        digest = hashlib.sha256(json.dumps(source, sort_keys=True).encode()).hexdigest()
        return [model.calibration, digest] if model.target else []

    return cache.get(("lineage", cache.sha256(path)), read) if cache else read()


def protocol_of(
    summary: dict[str, Any], settings: Settings, model_name: str, earlier: Sequence[str]
) -> Protocol:
    """Tell the protocol from what the session did, which the operator may have changed."""
    model, reused = summary["model_hash"] or "", ""
    if earlier:
        reused, model = earlier
        model_name = "saved calibration"
    personal = settings.learn or settings.model == "last"
    if personal:  # a person's own models are one way of decoding
        described = summary["model"]["description"]
        # Without source people, what it was trained on is the person, and differs for each.
        keys = ("Decoder", "Band", "Epoch", *("Trained on", "People") * ("People" in described))
        ancestry = [described.get(key) for key in keys]
        model = hashlib.sha256(json.dumps(ancestry).encode()).hexdigest()
        model_name = f"{described['Decoder']}, made the person's own"
    owner = summary.get("calibration_of")
    calibrated = bool(summary["calibrations"])
    return Protocol(
        classes=tuple(summary["classes"]),
        task=settings.task_name,
        decoder=summary["model"]["decoder"],
        model=model,
        calibration=summary["calibration"] if calibrated else "none",
        slice_size=settings.calibration_trials if calibrated else 0,
        reused=reused,
        borrowed=settings.borrow_calibration and owner not in (None, settings.participant),
        adaptive=settings.adaptive,
        learns=settings.learn,
        personal=personal,
        simulated=summary["simulated"],
        trained_on=summary.get("trained_on_this_data", False),
        model_name=model_name,
    )


@dataclass(frozen=True, eq=False)
class Session:
    """What a live session or a replay left.

    Attributes
    ----------
    selections
        Each one's time, class and run. Format 1 has no runs.
    rebuilt
        Whether the results come from replaying a crash.
    format_1
        Whether release 0.1.0 made it, with that release's feedback, selections and labels.
    """

    folder: Path
    summary: dict[str, Any]
    settings: Settings
    features: Features
    protocol: Protocol
    trials: list[Trial]
    selections: list[tuple[float, str, int | None]]
    control: ControlScore | None
    format_1: bool
    rebuilt: bool = False

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes, in the order of the probabilities."""
        return self.protocol.classes

    @property
    def commands(self) -> list[str]:
        """The classes that can be selected at one's own pace."""
        return [name for name in self.classes if name != REST or self.format_1]

    @property
    def one_command(self) -> bool:
        """Whether a self-paced session cued only one class, so that accuracy says nothing."""
        cued = {trial.label for trial in self.trials if trial.phase == "test"}
        return self.settings.self_paced and len(cued) == 1

    @property
    def live(self) -> bool:
        """Whether it was recorded, and not replayed."""
        return self.summary["kind"] == "live"

    @property
    def participant(self) -> str:
        """The ID that was given or, without one, that of the ``sub-ID`` folder around it."""
        folder = self.folder.resolve()
        named = [one.name[4:] for one in (folder, folder.parent) if one.name.startswith("sub-")]
        given = self.settings.participant
        return named[0] if named and given == ANONYMOUS else given

    @cached_property
    def score(self) -> Score:
        """The test trials' tally."""
        return score(self.trials, self.classes)

    @property
    def outcomes(self) -> Counter[str]:
        """How many trials were shown as a ``hit``, a ``miss`` and a ``timeout``."""
        return Counter(trial.outcome for trial in self.trials if trial.outcome)

    @property
    def hit_rate(self) -> float | None:
        """The hits' share of the outcomes."""
        return self.outcomes["hit"] / self.outcomes.total() if self.outcomes else None

    @property
    def time_to_hit_s(self) -> float | None:
        """The median, from the cue."""
        times = [one.time_to_outcome_s or 0 for one in self.trials if one.outcome == "hit"]
        return median(times) if times else None

    @property
    def points(self) -> int | None:
        """Those of all its blocks, in the targets task."""
        by_run = self.summary.get("points_by_run", {})
        return sum(by_run.values()) if self.settings.task == "targets" else None

    @property
    def inputs(self) -> list[tuple[str, str]]:
        """The name and the SHA-256 of each file that was replayed."""
        return [(file_name(one["path"]), one["sha256"]) for one in self.summary.get("inputs", ())]

    @property
    def repeatable(self) -> bool:
        """Whether its decisions can be made again without running the user's own code."""
        return not names_a_file(self.settings.decoder)

    def plan(self, decoding: bool = True, **changes: Any) -> ReplayPlan:
        """Return the replay that repeats this session, or say why there can be none.

        Without ``decoding`` it has the same trials, and saves the model's time and memory.
        """
        paths = [self.folder / files.RECORDING]
        if not self.live:
            paths = [self._find(one["path"], one["sha256"]) for one in self.summary["inputs"]]
        elif not paths[0].exists():
            raise UserError(f"Its {files.RECORDING} is no longer in the session's folder.")
        first = open_recording(paths[0], self.settings.board)
        given = self.settings.model_dump() | {"borrow_calibration": True}
        if self.summary["model_hash"]:
            given["model"] = str(self.folder / files.SOURCE_MODEL)
        # Only the trials are wanted again, and nothing may be sent or read anew.
        given |= {"self_paced": False, "prompts": False, "sham": False, "allocation": None}
        given |= {"task": "cues", "send": ()}
        if not (decoding and self.repeatable):
            blank = {"classes": self.classes, "channels": self.summary["channels"], "learn": False}
            blank |= {"model": "none", "calibration": "none"}
            changes = blank | dict.fromkeys(("decoder", "band", "window")) | changes
        if isinstance(first, SessionRecording):  # repeating a setting would override the operator
            recorded = first.settings.model_dump()
            if first.model_sha256 == self.summary["model_hash"]:
                del given["model"]
            differing = {name for name, value in given.items() if value != recorded[name]}
            if "model" in given or "model" in changes:  # another model forgets these
                differing |= {"classes", "decoder", "band", "window"}
            given = {name: given[name] for name in differing | {"calibration"}}
        del first  # the index of a long recording is large, and the plan makes its own
        return ReplayPlan(paths, given | changes)

    def _find(self, recorded: str, sha256: str) -> Path:
        """Look where the file was, and where it is if it moved together with this folder."""
        name, beside = file_name(recorded), self.folder.resolve().parent
        places = (Path(recorded), beside / PureWindowsPath(recorded).parent.name / name)
        found = [path for path in (*places, beside / name, self.folder / name) if path.exists()]
        for path in found:
            if open_recording(path, self.settings.board).sha256 == sha256:
                return path
        if found:
            raise UserError(f"{name} has changed since it was replayed. Replay it again.")
        raise UserError(f"{name} has moved. Put it back, or into the replay's folder.")


def file_name(path: str) -> str:
    """Return the last part of a path that any system wrote."""
    return PureWindowsPath(path).name


def is_session(folder: Path) -> bool:
    """Whether a session was recorded or replayed into this folder."""
    results = all((folder / name).is_file() for name in (files.SUMMARY, files.PREDICTIONS))
    return results or (folder / files.RECORDING).is_file()


def read_session(folder: Path, cache: Cache | None = None) -> Session:
    """Read a session. One that did not end in order is replayed, and its folder left as it is."""
    if not (folder / files.RECORDING).is_file():
        return _read(folder, cache)
    try:
        session = _read(folder, cache)
    except UserError:
        return _rebuild(folder)
    if session.live and not session.summary["complete"]:
        with contextlib.suppress(UserError):  # then what was saved is all there is
            return _rebuild(folder)
    return session


def _rebuild(folder: Path) -> Session:
    with tempfile.TemporaryDirectory() as scratch:
        own = open_recording(folder / files.RECORDING)
        if not isinstance(own, SessionRecording):
            raise UserError(
                f"{folder} holds another program's recording, and no results. "
                "Run `bci-online replay` on it, and give the folder that this makes."
            )
        # Today's rule would select otherwise than the participant saw.
        as_stored = own.format == 1 and own.settings.self_paced
        changes = {"out": scratch, "self_paced": own.settings.self_paced and not as_stored}
        ReplayPlan([own.path], changes).run(lambda _: None, lambda: False)
        session = _read(Path(scratch), None, models=folder)
    summary = session.summary | {"kind": "live", "started": own.started, "inputs": []}
    session = replace(session, folder=folder, summary=summary, rebuilt=True)
    if as_stored:
        protocol = replace(session.protocol, task=own.settings.task_name)
        session = replace(session, settings=own.settings, protocol=protocol)
        with contextlib.suppress(*_DAMAGE):
            session = replace(session, selections=_selections(folder, session.classes))
    return replace(session, format_1=own.format == 1)


def _read(folder: Path, cache: Cache | None, models: Path | None = None) -> Session:
    try:
        summary = json.loads(newest(folder / files.SUMMARY).read_text(encoding="utf-8-sig"))
        settings = Settings.model_validate(summary["settings"])
        classes, *_ = (summary[key] for key in ("classes", *_SUMMARY_KEYS))
        earlier = []
        if summary["reused_calibration"]:
            reused = sorted((models or folder).glob(f"reused-*{MODEL_SUFFIX}"))
            earlier = _lineage(reused[-1] if reused else folder / files.SOURCE_MODEL, cache)
        spelled = _spelled(classes)
        features, overlaps = Features.model_validate(summary["model"]["features"]), Overlaps()

        def trial(*row: str) -> Trial:
            run, number, onset, phase, label, prediction, status, *chances = row
            model, outcome, outcome_s = (*chances[len(classes) :], "", "", "")[:3]
            return Trial(
                *(int(run), int(number), float(onset)),
                phase="test" if phase == "test" else "calibration",
                label=spelled[label],
                status=TrialStatus(status),
                cue_time=float(onset),
                prediction=spelled[prediction] if prediction else None,
                probabilities=tuple(map(float, filter(None, chances[: len(classes)]))),
                model=int(model) if model else None,
                outcome=outcome or None,
                time_to_outcome_s=float(outcome_s) if outcome_s else None,
                overlaps=overlaps(int(run), float(onset), features.window),
            )

        return Session(
            folder,
            summary,
            settings,
            features,
            protocol_of(summary, settings, file_name(settings.model), earlier),
            _rows(folder / files.PREDICTIONS, trial),
            _selections(folder, classes) if settings.self_paced else [],
            ControlScore(**summary["control"]) if summary.get("control") else None,
            format_1="task" not in summary,
        )
    except _DAMAGE:
        raise UserError(
            f"The results in {folder} are damaged or incomplete. Replay the recording again."
        ) from None


def _spelled(classes: Sequence[str]) -> dict[str, str]:
    """The tables put a ' before text that a spreadsheet would run."""
    return {f"'{name}": name for name in classes} | {name: name for name in classes}


def _selections(folder: Path, classes: Sequence[str]) -> list[tuple[float, str, int | None]]:
    spelled = _spelled(classes)
    return _rows(
        folder / files.SELECTIONS,
        lambda at, name, run="", *_: (float(at), spelled[name], int(run) if run else None),
    )


def _rows(path: Path, parse: Callable[..., Any]) -> list[Any]:
    with newest(path).open(encoding="utf-8-sig", newline="") as file:
        return [parse(*row) for row in list(csv.reader(file))[1:] if row]
