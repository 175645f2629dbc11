"""Decisions and selections as they are published and recorded."""

import json
from collections.abc import Sequence

from pylsl import local_clock

from bci_online.session.events import Event, Selection, Trial

_TRIAL_KEYS = ("run", "trial", "onset_s", "label", "prediction", "status")


def decision_of(event: Event, classes: Sequence[str]) -> tuple[float, str] | None:
    """Return the stamp and the JSON of a test trial or a selection."""
    match event:
        case Trial(phase="test"):
            content = {name: getattr(event, name) for name in _TRIAL_KEYS}
            content["probabilities"] = dict(zip(classes, event.probabilities, strict=False))
            return event.end_time or local_clock(), json.dumps(content)
        case Selection(feedback):
            content = {"prediction": feedback.selection, "status": "selection"}
            content["evidence"] = dict(zip(classes, feedback.evidence, strict=True))
            return feedback.time, json.dumps(content)
    return None
