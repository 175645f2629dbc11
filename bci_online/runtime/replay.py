"""Replaying recordings through the engine."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from bci_online.decoders.model import Model
from bci_online.decoders.model_file import load_model
from bci_online.decoders.pipeline import names_a_file
from bci_online.eeg.channels import resolve_labels
from bci_online.eeg.fingerprint import shared_eeg
from bci_online.eeg.header import StreamHeader
from bci_online.eeg.inputs import Input, Opened
from bci_online.eeg.markers import CueMatcher, no_cues_message
from bci_online.errors import UserError
from bci_online.files.allocation import allocated
from bci_online.files.base import REPEATS_ITSELF
from bci_online.files.folder import SOURCE_MODEL, claim_folder
from bci_online.files.recording import open_recording, superseded_by
from bci_online.files.study import checked, merged
from bci_online.files.xdf_session import SessionRecording
from bci_online.runtime.model_choice import named_file, open_model, resolved
from bci_online.runtime.results import Results
from bci_online.session.blinding import may_show
from bci_online.session.commands import Drop, Finish, NextFile, Relabel
from bci_online.session.engine import Engine
from bci_online.session.events import Notice, Output
from bci_online.session.settings import Settings

_LIVE_ONLY = ("out", "publish", "duration", "stream", "send", "board", "port")
_OPERATORS = {"labels": Relabel, "drop": Drop}  # a setting overrides what the operator did


class ReplayPlan:
    """Recordings as consecutive runs of one session, with the settings and the model to use.

    A session's own recording brings its settings and model. ``changes`` override them.
    """

    def __init__(self, files: Sequence[Path | str], changes: Mapping[str, Any]) -> None:
        paths = list(map(Path, files))
        self._false_starts = [path for path in paths if superseded_by(path) in paths]
        runs = [path for path in paths if path not in self._false_starts]
        self.recordings = [open_recording(path, changes.get("board")) for path in runs]
        first = self.recordings[0]
        self.own = first if isinstance(first, SessionRecording) else None
        recorded = self.own.settings.model_dump(exclude=set(_LIVE_ONLY)) if self.own else {}
        if self.own and "model" in changes:
            recorded["classes"] = self.own.classes if changes["model"] == "none" else ()
            recorded |= dict.fromkeys(("decoder", "band", "window"))
        if names_a_file(recorded.get("decoder")) and "decoder" not in changes:
            raise UserError(
                "This session ran code that a recording can't vouch for. To run it again, name "
                f"the file: --decoder {recorded['decoder']}"
            )
        settings = checked(Settings, merged(recorded, changes))
        settings = allocated(settings) if "allocation" in changes else settings
        self._same_model = self.own is not None and "model" not in changes
        self._overridden = tuple(kind for key, kind in _OPERATORS.items() if key in changes)
        self.source = self._as_recorded(
            self._recorded_model(settings) or open_model(settings), settings
        )
        self.settings = resolved(
            settings, self.source, set(changes) if "model" in changes else None
        )
        self._matcher = CueMatcher(self.source.classes, settings.events)

    @property
    def warnings(self) -> list[str]:
        """What the operator should know of these files."""
        warnings = [f"{path} is left out: it is a false start." for path in self._false_starts]
        warnings += [text for one in self.recordings for text in one.warnings]
        repeating = (self.recordings[a] for a, b in self._shared if a == b)
        warnings += [f"{one.path} {REPEATS_ITSELF}" for one in repeating]
        if self.own and self.own.format == 1 and self.settings.self_paced:
            warnings.append("These selections follow today's rule, not the one that was recorded.")
        if self.trained_on:
            warnings.append("The model was trained on this data, so the score is no test of it.")
        return warnings

    @cached_property
    def trained_on(self) -> bool:
        """Whether the model has seen any of this EEG, so that the score is no test of it."""
        if any(self.source.trained_on(one.sha256) for one in self.recordings):
            return True
        trained = self.source.origin.get("fingerprints", ())
        pairs = shared_eeg([*trained, *self._fingerprints], n_compared=len(trained))
        return any(first < len(trained) for first, _ in pairs)

    @cached_property
    def _shared(self) -> list[tuple[int, int]]:
        return shared_eeg(self._fingerprints)

    @cached_property
    def _fingerprints(self) -> list[str]:
        fingerprints = [""] * len(self.recordings)
        for number, recording in enumerate(self.recordings):
            with contextlib.suppress(UserError):  # the checks and the replay itself say why
                fingerprints[number] = recording.fingerprint(self.settings)
        return fingerprints

    @cached_property
    def _marked_bad(self) -> set[str]:
        """The channels that any run marks as bad. One calibration serves them all."""
        headers = (one.eeg(self.settings) for one in self.recordings)
        return {
            label
            for header in headers
            if any(channel.bad for channel in header.channels)
            for label in header.marked_bad(resolve_labels(header.labels, self.settings.labels))
        }

    def _with_bad_channels(self, header: StreamHeader) -> StreamHeader:
        if len(self.recordings) == 1 or not self._marked_bad:
            return header
        labels = resolve_labels(header.labels, self.settings.labels)
        channels = tuple(
            replace(channel, bad=label in self._marked_bad)
            for channel, label in zip(header.channels, labels, strict=True)
        )
        return replace(header, channels=channels)

    def engine(self) -> Engine:
        """Return an engine at the start of the session."""
        return Engine(self.settings, self.source, self._reused if self._same_model else None)

    def inputs(self) -> Iterator[Input]:
        """Yield the session's inputs, to its end."""
        for number, recording in enumerate(self.recordings):
            if number:
                yield NextFile()
            for item in recording.inputs(self.settings, self._matcher):
                if isinstance(item, Opened):
                    yield Opened(self._with_bad_channels(item.header))
                elif not isinstance(item, self._overridden):
                    yield item
        yield Finish()

    def run(
        self,
        show: Output,
        interrupted: Callable[[], bool],
        engine: Engine | None = None,
        pace: Callable[[Iterator[Input]], Iterator[Input]] = iter,
    ) -> Results:
        """Replay into a new folder, at full speed unless ``pace`` holds the inputs back."""
        self.check()
        engine = engine or self.engine()
        engine.outputs.append(lambda event: show(event) if may_show(event, self.settings) else None)
        results = Results(
            claim_folder(self.settings, "replay" if self.own else "ses"),
            engine,
            kind="replay",
            simulated=any(one.simulated for one in self.recordings),
            trained_on_this_data=self.trained_on,
            inputs=[
                {"path": str(one.path.resolve()), "sha256": one.sha256, "fingerprint": samples}
                for one, samples in zip(self.recordings, self._fingerprints, strict=True)
            ],
        )
        results.keeps_calibrations = self.own is None
        complete = False
        try:
            for text in self.warnings:
                engine.emit(Notice(text))
            for item in pace(self.inputs()):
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
        source = None
        with contextlib.suppress(*() if copy.exists() else (UserError,)):
            source = open_model(settings, copy if copy.exists() else None)
        if source is None or source.sha256 != self.own.model_sha256:
            raise UserError(
                f"The model that {self.own.path} was recorded with is not beside it. Put the "
                f"session's {SOURCE_MODEL} back in that folder, or choose a model with --model."
            )
        return source

    def _reused(self, name: str) -> Model:
        copy = self.recordings[0].path.with_name(Path(name).name)
        return self._as_recorded(load_model(copy, named_file(self.settings)), self.settings)

    def _as_recorded(self, model: Model, settings: Settings) -> Model:
        """Have a session of format 1 calibrate as it did then."""
        released = self.own and self.own.format == 1 and self._same_model
        unchanged = released and not (settings.learn or settings.decoder)
        return replace(model, as_released=True) if unchanged else model

    def check(self) -> None:
        """Raise a UserError if there are `problems`."""
        if problems := self.problems():
            raise UserError("\n".join(problems))

    def problems(self) -> list[str]:
        """Return what would keep the session from giving a result, with the remedies."""
        problems = []
        for check in (self._check_signals, self._check_cues, self._check_copies):
            try:
                check()
            except UserError as error:
                problems.append(str(error))
        return list(dict.fromkeys(problems))

    def _check_copies(self) -> None:
        with ThreadPoolExecutor(1) as pool:  # hashing lets this thread run
            hashing = pool.map(lambda one: one.sha256, self.recordings)
            same_samples, hashes = self._shared, list(hashing)
        same_bytes = [(hashes.index(sha256), number) for number, sha256 in enumerate(hashes)]
        for first, second in (*same_bytes, *same_samples):
            if first != second:
                raise UserError(
                    f"{self.recordings[second].path} holds the same EEG as "
                    f"{self.recordings[first].path}, so trials would count twice. Give only one."
                )

    def _check_signals(self) -> None:
        engine, layouts = self.engine(), {}
        for recording in self.recordings:
            header = recording.eeg(self.settings)
            # In a session's own recording, the operator may have named the channels later.
            if not (isinstance(recording, SessionRecording) or self.settings.records_only):
                try:
                    channels = engine.check(self._with_bad_channels(header))
                    layouts[header.rate, channels] = recording.path
                except UserError as error:
                    raise UserError(f"{recording.path}: {error}") from None
        if len(layouts) > 1:
            raise UserError(
                f"{' and '.join(map(str, layouts.values()))} differ in rate or channels, so they "
                "can't be runs of one session. Replay them one by one."
            )

    def _check_cues(self) -> None:
        settings, matcher = self.settings, self._matcher
        calibrates = self.engine().status().calibration_due
        cued: set[str | None] = set()
        for recording in self.recordings:
            next(recording.inputs(settings, matcher))  # it checks streams and clocks first
            cued |= set(map(matcher, recording.markers(settings, matcher)))
        if self.own or (settings.self_paced and not calibrates):
            return
        if missing := [name for name in self.source.classes if name not in cued]:
            seen = sum((one.markers(settings) for one in self.recordings), Counter[str]())
            raise UserError(no_cues_message(missing, seen))
