"""Collecting a session's events, and saving them as its results."""

import contextlib
import json
import logging
import platform
import uuid
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from datetime import datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO

from bci_online import __version__
from bci_online.atomic import LockedFile, write_atomically
from bci_online.decoders.description import described
from bci_online.decoders.model import Model
from bci_online.decoders.model_file import MODEL_SUFFIX, write_model
from bci_online.eeg.markers import no_cues_message
from bci_online.eeg.trial_status import TrialStatus
from bci_online.files import folder as files
from bci_online.files.folder import csv_bytes
from bci_online.session.engine import Engine
from bci_online.session.events import Calibrated, Event, Notice, Outcome, Selection, Updated
from bci_online.session.scores import missing_class, score
from bci_online.session.state import Status

logger = logging.getLogger("bci_online")
_AS_IN_STATUS = ("classes", "calibration", "gaps", "lost_samples", "labels", "dropped")


class _QuietLog(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """Leave it to the recorder to say that the disk is full."""


class Results:
    """Owns a session's folder and log. A file that can't be written is a notice, never an end.

    ``about`` is whatever else the summary should say.
    """

    def __init__(self, folder: Path, engine: Engine, **about: Any) -> None:
        self.folder = folder
        self.engine = engine
        self.about = {"started": datetime.now().astimezone().isoformat(timespec="seconds"), **about}
        self.notices: list[Notice] = []
        self.keeps_calibrations = True
        self.saved = True
        self._locked: dict[Path, str] = {}
        self._writer = ThreadPoolExecutor(1, "models")
        self._model_paths: list[Path] = []
        self._complaints: deque[Notice] = deque()
        self._points: Counter[int] = Counter()
        self._poor: list[str] = []
        self._selections: list[tuple[float, str | None, int]] = []
        self._calibrations: list[dict[str, Any]] = []
        if engine.source.file:
            write_atomically(folder / files.SOURCE_MODEL, engine.source.file)
        self._log = _QuietLog(folder / files.LOG, encoding="utf-8", errors="replace")
        self._log.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        logger.addHandler(self._log)
        logger.setLevel(logging.INFO)
        engine.outputs.append(self.take)

    def take(self, event: Event) -> None:
        """Keep what the engine's status doesn't hold."""
        self._complain()
        match event:
            case Notice(text, level):
                self.notices.append(event)
                getattr(logger, level)("%r", text)
            case Updated(model):
                self._save_calibration(model, new=False)
            case Outcome(points=points):
                self._points[self.engine.status().run] += points
            case Selection(feedback, time_s, run):
                self._selections.append((round(time_s, 4), feedback.selection, run))
            case Calibrated(calibration):
                self._calibrations.append(
                    {
                        "after_trial": len(self.engine.status().trials),
                        "channels": calibration.model.channels,
                        "good": calibration.good,
                        "verdict": calibration.verdict,
                    }
                )
                self._save_calibration(calibration.model, new=True)
                if not calibration.good:
                    self._poor.append(calibration.verdict)

    def save(self, complete: bool = False) -> None:
        """Write the predictions and the summary as they stand."""
        status = self.engine.status()
        summary = self._summary(status) | {"complete": complete}
        contents = {
            files.PREDICTIONS: files.predictions_csv(
                status.trials, status.classes, status.settings.has_outcomes
            ),
            files.SUMMARY: (json.dumps(summary, indent=2) + "\n").encode(),
        }
        if status.settings.self_paced:
            contents[files.SELECTIONS] = csv_bytes(("time_s", "selection", "run"), self._selections)
        written = [self._write(self.folder / name, content) for name, content in contents.items()]
        self.saved = all(written)
        self._complain()

    def close(self, complete: bool) -> None:
        """Save, and release the log."""
        self._writer.shutdown()
        self._complain()
        self.save(complete)
        logger.removeHandler(self._log)
        with contextlib.suppress(OSError):
            self._log.close()

    def problem(self) -> str | None:
        """Return why the session gave no result, if that is something to put right."""
        status = self.engine.status()
        statuses = Counter(trial.status for trial in status.trials)
        if not self.saved:
            return f"Not everything could be written to {self.folder}. Free some space there."
        if locked := list(self._locked.values()):
            return " ".join(locked)
        if status.settings.self_paced and status.verdict and status.threshold is None:
            return status.verdict
        if status.settings.self_paced and status.threshold is not None:
            return None
        if status.settings.records_only or any(trial.prediction for trial in status.trials):
            return missing_class(score(status.trials, status.classes), status.classes)
        if not status.trials:
            unmatched = status.unmatched
            return no_cues_message(status.classes, unmatched) if unmatched else status.problem
        errors = [notice.text for notice in self.notices if notice.level == "error"]
        failed = statuses.total() - statuses[TrialStatus.INCOMPLETE]
        if failed > 1 and statuses.keys().isdisjoint({TrialStatus.OK, TrialStatus.ARTIFACT}):
            reasons = ", ".join(f"{count} {word}" for word, count in statuses.items())
            advice = errors[0] if errors else "`bci-online inspect` describes the recording."
            return f"No trial could be decoded ({reasons}). {advice}"
        return errors[-1] if errors and status.calibration_due else None

    def _save_calibration(self, model: Model, new: bool) -> None:
        """Have a model saved by the writer's thread, since no decision may wait for the disk."""
        participant = self.engine.settings.participant
        if new or not self._model_paths:
            name = f"{datetime.now():%Y-%m-%d_%H%M%S}_{uuid.uuid4().hex[:6]}{MODEL_SUFFIX}"
            self._model_paths = [self.folder / files.CALIBRATED_MODEL]
            if self.keeps_calibrations:
                self._model_paths.append(
                    path := Path(files.CALIBRATIONS, f"sub-{participant}", name)
                )
                self.engine.emit(Notice(f"The calibration goes to {path}", "info"))
        self._writer.submit(
            self._write_model, replace(model, participant=participant), self._model_paths
        )

    def _write_model(self, model: Model, paths: list[Path]) -> None:
        try:
            for path in paths:
                self._write(path, partial(write_model, model))
        except Exception as error:
            self._complaints.append(Notice(f"The calibration is not saved. {error}"))

    def _write(self, path: Path, content: bytes | Callable[[BinaryIO], None]) -> bool:
        self._locked.pop(path, None)
        try:
            write_atomically(path, content)
        except LockedFile as error:
            self._locked[path] = str(error)
            self._complaints.append(Notice(str(error), "error"))
        except OSError as error:
            text = (
                f"{path} can't be written: {error.strerror}. Replaying the recording rebuilds it."
            )
            self._complaints.append(Notice(text, "error"))
            return False
        return True

    def _complain(self) -> None:
        while self._complaints:
            self.engine.emit(self._complaints.popleft())

    def _summary(self, status: Status) -> dict[str, Any]:
        warnings = [notice.text for notice in self.notices if notice.level != "info"]
        header, model = status.header, self.engine.source
        return {
            **asdict(score(status.trials, status.classes)),
            **{key: getattr(status, key) for key in _AS_IN_STATUS},
            **self.about,
            "participant": status.settings.participant,
            "task": status.settings.task_name,
            "group": status.settings.group,
            "sham": status.settings.sham,
            "outcomes": Counter(trial.outcome for trial in status.trials if trial.outcome),
            "points_by_run": self._points,
            "n_selections": status.n_selections,
            "threshold": status.threshold,
            "control": status.control and asdict(status.control),
            "learn": status.settings.learn,
            "adaptive": status.settings.adaptive,
            "trained_on_this_data": self.about.get("trained_on_this_data")
            or status.scored_own_slice,
            "stream": header and header.name,
            "declared_rate": header and header.rate,
            "measured_rate": status.overall_rate,
            "channels": status.used,
            "calibrations": self._calibrations,
            "reused_calibration": status.reused,
            "calibration_of": status.calibration_of,
            "drift": status.worst_drift,
            "notes": [{"time_s": time_s, "text": text} for time_s, text in status.notes],
            "warnings": list(dict.fromkeys(warnings + self._poor)),
            "settings": status.settings.model_dump(mode="json"),
            "model_hash": model.sha256,
            "model": {
                "decoder": model.decoder,
                "features": model.features.model_dump(mode="json"),
                "description": dict(described(model)),
            },
            "versions": {
                "bci-online": __version__,
                "python": platform.python_version(),
                **{name: version(name) for name in ("numpy", "scipy", "pylsl", "mne")},
            },
        }
