"""Collecting a session's events, and saving them as its results."""

import contextlib
import hashlib
import json
import logging
import platform
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from bci_online import __version__
from bci_online.atomic import write_atomically
from bci_online.decoders.model_file import MODEL_SUFFIX, model_bytes
from bci_online.eeg.markers import no_cues_message
from bci_online.files import folder as files
from bci_online.files.tables import csv_bytes
from bci_online.host.source import SourceModel
from bci_online.session.engine import Engine
from bci_online.session.events import Calibrated, Event, Feedback, Notice, Trial
from bci_online.session.scores import score

logger = logging.getLogger("bci_online")
_LEVELS = {"info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}


class _QuietLog(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """Leave it to the recorder to say that the disk is full."""


class Results:
    """Owns a session's folder and log. A file that can't be written is a notice, never an end.

    Each event goes on to ``show``. ``about`` is whatever else the summary should say.
    """

    def __init__(
        self,
        folder: Path,
        engine: Engine,
        source: SourceModel,
        show: Callable[[Event], None],
        **about: Any,
    ) -> None:
        self.folder = folder
        self.engine = engine
        self.about = {"started": datetime.now().astimezone().isoformat(timespec="seconds"), **about}
        self.notices: list[Notice] = []
        self.keeps_calibrations = True
        self.saved = True
        self._source = source
        self._show = show
        self._selections: list[tuple[float, str]] = []
        self._calibrations: list[dict[str, Any]] = []
        if source.content:
            write_atomically(folder / files.SOURCE_MODEL, source.content)
        self._log = _QuietLog(folder / files.LOG, encoding="utf-8", errors="replace")
        self._log.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        logger.addHandler(self._log)
        logger.setLevel(logging.INFO)

    @property
    def calibration_kind(self) -> str:
        """As set, unless the operator calibrated a session that was set to have none."""
        kind = self.engine.settings.calibration
        return "unlabeled" if kind == "none" and self._calibrations else kind

    def take(self, event: Event) -> None:
        """Show an event, and keep what the engine's own trials don't hold."""
        self._show(event)
        match event:
            case Notice(text, level):
                self.notices.append(event)
                logger.log(_LEVELS[level], "%r", text)
            case Feedback(time, selection=str(name)) if self.engine.settings.self_paced:
                origin = self.engine.intake.chain.origin or 0.0
                self._selections.append((round(time - origin, 4), name))
            case Calibrated(calibration):
                self._calibrations.append(
                    {
                        "after_trial": len(self.engine.trials),
                        "channels": calibration.model.channels,
                        "good": calibration.good,
                        "verdict": calibration.verdict,
                    }
                )
                self._save_calibration(model_bytes(calibration.model))

    def save(self, complete: bool = False) -> None:
        """Write the predictions and the summary as they stand."""
        engine = self.engine
        summary = self._summary() | {"complete": complete}
        contents = {
            files.PREDICTIONS: files.predictions_csv(engine.trials, engine.classes),
            files.SUMMARY: (json.dumps(summary, indent=2) + "\n").encode(),
        }
        if engine.settings.self_paced:
            contents[files.SELECTIONS] = csv_bytes(("time_s", "selection"), self._selections)
        written = [self._write(self.folder / name, content) for name, content in contents.items()]
        self.saved = all(written)

    def close(self, complete: bool) -> None:
        """Save, and release the log."""
        self.save(complete)
        logger.removeHandler(self._log)
        with contextlib.suppress(OSError):
            self._log.close()

    def problem(self) -> str | None:
        """Return why the session gave no result, if that is something to put right."""
        engine, intake = self.engine, self.engine.intake
        statuses = Counter(trial.status for trial in engine.trials)
        if not self.saved:
            return f"Not everything could be written to {self.folder}. Free some space there."
        if engine.decoder.records_only or any(trial.prediction for trial in engine.trials):
            return None
        if not engine.trials:
            unmatched = intake.unmatched
            return no_cues_message(engine.classes, unmatched) if unmatched else intake.problem
        errors = [notice.text for notice in self.notices if notice.level == "error"]
        failed = statuses.total() - statuses["incomplete"]
        if failed > 1 and statuses.keys().isdisjoint({"ok", "artifact"}):
            reasons = ", ".join(f"{count} {status}" for status, count in statuses.items())
            advice = errors[0] if errors else "`bci-online inspect` describes the recording."
            return f"No trial could be decoded ({reasons}). {advice}"
        return None

    def _save_calibration(self, content: bytes) -> None:
        self._write(self.folder / files.CALIBRATED_MODEL, content)
        name = f"{datetime.now():%Y-%m-%d_%H%M%S}_{hashlib.sha256(content).hexdigest()[:6]}"
        path = Path("calibration", f"sub-{self.engine.settings.participant}", name + MODEL_SUFFIX)
        if self.keeps_calibrations and self._write(path, content):
            self.take(Notice(f"The calibration is saved as {path}", "info"))

    def _write(self, path: Path, content: bytes) -> bool:
        try:
            write_atomically(path, content)
        except OSError as error:
            text = (
                f"{path} can't be written: {error.strerror}. Replaying the recording rebuilds it."
            )
            self.take(Notice(text, "error"))
            return False
        return True

    def _summary(self) -> dict[str, Any]:
        engine, intake = self.engine, self.engine.intake
        signal, model = intake.chain.signal, engine.source
        seen = self.about.get("trained_on_this_data") or engine.decoder.scored_own_slice
        return {
            **asdict(score(engine.trials, engine.classes)),
            "classes": engine.classes,
            "participant": engine.settings.participant,
            "calibration": self.calibration_kind,
            "adaptive": engine.settings.adaptive,
            **self.about,
            "trained_on_this_data": seen,
            "stream": intake.header and intake.header.name,
            "declared_rate": intake.header and intake.header.rate,
            "measured_rate": signal and signal.timeline.overall_rate,
            "gaps": intake.gaps,
            "lost_samples": intake.lost_samples,
            "labels": intake.labels,
            "channels": engine.decoder.model.channels
            if engine.decoder.model
            else engine.decoder.channels,
            "dropped": engine.decoder.dropped,
            "calibrations": self._calibrations,
            "reused_calibration": engine.decoder.reused,
            "notes": [
                {"time_s": note.stamp - (intake.chain.origin or note.stamp), "text": note.value}
                for note in engine.notes
            ],
            "warnings": list(dict.fromkeys(n.text for n in self.notices if n.level != "info")),
            "settings": engine.settings.model_dump(mode="json"),
            "model_hash": self._source.sha256,
            "model": {
                "decoder": model.decoder,
                "features": model.features.model_dump(mode="json"),
                "description": dict(model.describe()),
            },
            "versions": {
                "bci-online": __version__,
                "python": platform.python_version(),
                **{name: version(name) for name in ("numpy", "scipy", "pylsl", "mne")},
            },
        }


def decision_json(trial: Trial, classes: tuple[str, ...]) -> str:
    """Return a test trial as it is published and recorded."""
    fields = ("run", "trial", "onset_s", "label", "prediction", "status")
    probabilities = dict(zip(classes, trial.probabilities, strict=False))
    return json.dumps(
        {name: getattr(trial, name) for name in fields} | {"probabilities": probabilities}
    )


def selection_json(feedback: Feedback, classes: tuple[str, ...]) -> str:
    """Return a self-paced selection as it is published and recorded."""
    evidence = dict(zip(classes, feedback.evidence, strict=True))
    return json.dumps(
        {"prediction": feedback.selection, "status": "selection", "evidence": evidence}
    )
