"""The outlets that ``--publish`` opens."""

import uuid
from collections.abc import Sequence

import pylsl

DECISIONS = "bci-online-decisions"
PROBABILITIES = "bci-online-probabilities"
MARKERS = "bci-online-markers"


class Outlets:
    """Decisions as JSON, each sliding window's probabilities, and the built-in protocol's codes."""

    def __init__(self, classes: Sequence[str]) -> None:
        session = uuid.uuid4().hex[:12]

        def outlet(name: str, kind: str, layout: str, labels: Sequence[str]) -> pylsl.StreamOutlet:
            info = pylsl.StreamInfo(name, kind, len(labels), 0, layout, f"{name}-{session}")
            info.set_channel_labels(list(labels))
            return pylsl.StreamOutlet(info)

        self.decisions = outlet(DECISIONS, "Decisions", "string", ["decision"])
        self.probabilities = outlet(PROBABILITIES, "Probabilities", "float32", classes)
        self.markers = outlet(MARKERS, "Markers", "int32", ["code"])
