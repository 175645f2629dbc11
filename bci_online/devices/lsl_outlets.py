"""The outlets that ``--publish`` opens."""

import math
import uuid
from collections.abc import Sequence

import pylsl

from bci_online.devices.decisions import decision_of
from bci_online.session.events import Event, Feedback, Marked
from bci_online.session.settings import Settings

DECISIONS = "bci-online-decisions"
PROBABILITIES = "bci-online-probabilities"
MARKERS = "bci-online-markers"


class LslOutlets:
    """Decisions as JSON, each sliding window's probabilities, and the built-in protocol's codes."""

    def __init__(self, settings: Settings, classes: Sequence[str], report: object) -> None:
        self._self_paced = settings.self_paced
        session = uuid.uuid4().hex[:12]

        def outlet(name: str, kind: str, layout: str, labels: Sequence[str]) -> pylsl.StreamOutlet:
            info = pylsl.StreamInfo(name, kind, len(labels), 0, layout, f"{name}-{session}")
            info.set_channel_labels(list(labels))
            return pylsl.StreamOutlet(info)

        self._classes = classes
        self._decisions = outlet(DECISIONS, "Decisions", "string", ["decision"])
        self._probabilities = outlet(PROBABILITIES, "Probabilities", "float32", classes)
        self._markers = outlet(MARKERS, "Markers", "int32", ["code"])

    def __call__(self, event: Event) -> None:
        if decision := decision_of(event, self._classes, self._self_paced):
            self._decisions.push_sample([decision[1]], decision[0])
        elif isinstance(event, Feedback):
            values = event.probabilities or [math.nan] * len(self._classes)
            self._probabilities.push_sample(values, event.time)
        elif isinstance(event, Marked):
            self._markers.push_sample([event.code], event.time)
