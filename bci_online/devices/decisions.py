"""Decisions and selections as they are published and recorded."""

import json
from collections.abc import Sequence
from typing import Any

from pylsl import local_clock

from bci_online.session.events import Event, Selection, Trial

_TRIAL_KEYS = ("run", "trial", "onset_s", "label", "prediction", "status")


def content_of(event: Event, classes: Sequence[str], self_paced: bool) -> dict[str, Any] | None:
    """Return a cued session's test trial, or a self-paced one's selection, by its keys."""
    match event:
        case Trial(phase="test") if not self_paced:  # there, a prompt must move nothing
            content = {name: getattr(event, name) for name in _TRIAL_KEYS}
            return content | {
                "probabilities": dict(zip(classes, event.probabilities, strict=False))
            }
        case Selection(feedback):
            evidence = dict(zip(classes, feedback.evidence, strict=True))
            return {"prediction": feedback.selection, "status": "selection", "evidence": evidence}
    return None


def decision_of(event: Event, classes: Sequence[str], self_paced: bool) -> tuple[float, str] | None:
    """Return that content as JSON, with its time stamp."""
    if not (content := content_of(event, classes, self_paced)):
        return None
    stamp = (
        event.feedback.time if isinstance(event, Selection) else getattr(event, "end_time", None)
    )
    return stamp or local_clock(), json.dumps(content)
