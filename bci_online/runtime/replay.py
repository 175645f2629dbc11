"""Replaying recordings through the engine."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from bci_online.decoders.model import Model
from bci_online.decoders.model_file import load_model
from bci_online.eeg.inputs import Input
from bci_online.eeg.markers import CueMatcher, no_cues_message
from bci_online.errors import UserError
from bci_online.files.folder import SOURCE_MODEL, claim_folder
from bci_online.files.recording import open_recording
from bci_online.files.study import checked, merged
from bci_online.files.xdf_session import SessionRecording
from bci_online.runtime.model_choice import open_model, resolved
from bci_online.runtime.results import Results
from bci_online.session.commands import Drop, Finish, NextFile, Relabel
from bci_online.session.engine import Engine
from bci_online.session.events import Notice, Output
from bci_online.session.settings import Settings

_LIVE_ONLY = ("out", "publish", "duration", "stream")
_OPERATORS = {"labels": Relabel, "drop": Drop}  # a setting overrides what the operator did


class ReplayPlan:
    """Recordings as consecutive runs of one session, with the settings and the model to use.

    A session's own recording brings its settings and model. ``changes`` override them.
    """

    def __init__(self, files: Sequence[Path | str], changes: Mapping[str, Any]) -> None:
        self.recordings = [open_recording(path) for path in files]
        first = self.recordings[0]
        self.own = first if isinstance(first, SessionRecording) else None
        recorded = self.own.settings.model_dump(exclude=set(_LIVE_ONLY)) if self.own else {}
        if self.own and "model" in changes:
            recorded["classes"] = self.own.classes if changes["model"] == "none" else ()
        settings = checked(Settings, merged(recorded, changes))
        self._same_model = self.own is not None and "model" not in changes
        self._overridden = tuple(kind for key, kind in _OPERATORS.items() if key in changes)
        self.source = self._recorded_model(settings) or open_model(settings)
        self.settings = resolved(
            settings, self.source, set(changes) if "model" in changes else None
        )
        self._matcher = CueMatcher(self.source.classes, settings.events)

    @property
    def warnings(self) -> list[str]:
        """What the operator should know of these files."""
        warnings = [one.warning for one in self.recordings if one.warning]
        if self.trained_on:
            warnings.append("The model was trained on this data, so the score is no test of it.")
        return warnings

    @property
    def trained_on(self) -> bool:
        """Whether the model has seen any of these files, so that the score is no test of it."""
        return any(self.source.trained_on(one.sha256) for one in self.recordings)

    def engine(self) -> Engine:
        """Return an engine at the start of the session."""
        return Engine(self.settings, self.source, self._reused if self._same_model else None)

    def inputs(self) -> Iterator[Input]:
        """Yield the session's inputs, to its end."""
        for number, recording in enumerate(self.recordings):
            if number:
                yield NextFile()
            inputs = recording.inputs(self.settings, self._matcher)
            yield from (item for item in inputs if not isinstance(item, self._overridden))
        yield Finish()

    def run(
        self, show: Output, interrupted: Callable[[], bool], engine: Engine | None = None
    ) -> Results:
        """Replay at full speed into a new folder."""
        self.check()
        engine = engine or self.engine()
        engine.outputs.append(show)
        results = Results(
            claim_folder(self.settings, "replay" if self.own else "ses"),
            engine,
            kind="replay",
            simulated=any(one.simulated for one in self.recordings),
            trained_on_this_data=self.trained_on,
            inputs=[{"path": str(r.path.resolve()), "sha256": r.sha256} for r in self.recordings],
        )
        results.keeps_calibrations = self.own is None
        complete = False
        try:
            for text in self.warnings:
                engine.emit(Notice(text))
            for item in self.inputs():
                if interrupted():
                    break
                engine.feed(item)
            complete = not interrupted()
        finally:
            engine.feed(Finish())
            results.close(complete)
        return results

    def _recorded_model(self, settings: Settings) -> Model | None:
        if not (self.own and self._same_model and self.own.model_sha256):
            return None
        copy = self.own.path.with_name(SOURCE_MODEL)
        try:
            source = open_model(settings, copy if copy.exists() else None)
        except UserError:
            source = None
        if source is None or source.sha256 != self.own.model_sha256:
            raise UserError(
                f"The model that {self.own.path} was recorded with is not beside it. Put the "
                f"session's {SOURCE_MODEL} back in that folder, or choose a model with --model."
            )
        return source

    def _reused(self, name: str) -> Model:
        return load_model(self.recordings[0].path.with_name(Path(name).name))

    def check(self) -> None:
        """Raise a UserError if there are `problems`."""
        if problems := self.problems():
            raise UserError("\n".join(problems))

    def problems(self) -> list[str]:
        """Return what would keep the session from giving a result, with the remedies."""
        problems = []
        for check in (self._check_signals, self._check_cues):
            try:
                check(self.engine())
            except UserError as error:
                problems.append(str(error))
        return list(dict.fromkeys(problems))

    def _check_signals(self, engine: Engine) -> None:
        layouts = {}
        for recording in self.recordings:
            header = recording.eeg(self.settings)
            # In a session's own recording, the operator may have named the channels later.
            if not (isinstance(recording, SessionRecording) or self.settings.records_only):
                try:
                    layouts[header.rate, engine.check(header)] = recording.path
                except UserError as error:
                    raise UserError(f"{recording.path}: {error}") from None
        if len(layouts) > 1:
            raise UserError(
                f"{' and '.join(map(str, layouts.values()))} differ in rate or channels, so they "
                "can't be runs of one session. Replay them one by one."
            )

    def _check_cues(self, engine: Engine) -> None:
        settings, matcher = self.settings, self._matcher
        seen: Counter[str] = Counter()
        for recording in self.recordings:
            next(recording.inputs(settings, matcher))  # it checks streams and clocks first
            seen += recording.markers(settings)
        if self.own or (settings.self_paced and not engine.status().calibration_due):
            return
        cued = set(map(matcher, seen))
        if not cued - {None}:
            raise UserError(no_cues_message(self.source.classes, seen))
        for name, markers in settings.events.items():
            if matcher(markers[0]) not in cued:
                raise UserError(no_cues_message([name], seen))
