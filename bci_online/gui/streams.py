"""The live list of EEG streams."""

from collections.abc import Sequence

from bci_online.eeg.header import StreamHeader, eeg_candidates
from bci_online.gui.widgets import Card, label, listing


def handle(stream: StreamHeader, among: Sequence[StreamHeader]) -> str:
    """Return what the settings call a stream: its name, or its source id if it has a namesake."""
    namesakes = sum(other.is_called(stream.name) for other in among) > 1
    return stream.source_id if namesakes and stream.source_id else stream.name


class StreamList(Card):
    """Keeps the operator's choice while streams come and go."""

    def __init__(self) -> None:
        self.items = listing("EEG streams")
        self.items.setSpacing(3)
        self._advice = label("", "muted", wrap=True)
        super().__init__(label("EEG stream", "heading"), (self.items, 1), self._advice)
        self._streams: Sequence[StreamHeader] = ()
        self._wanted: str | None = None
        self.items.itemSelectionChanged.connect(self._advise)
        self._advise()

    def chosen(self) -> str | None:
        """Return the chosen stream, as the settings call it."""
        stream = self._selected()
        return handle(stream, self._streams) if stream else None

    def want(self, name: str) -> None:
        """Choose this stream, now or when it appears."""
        self._wanted = name
        self.items.clearSelection()
        self.show_streams(self._streams)

    def show_streams(self, streams: Sequence[StreamHeader]) -> None:
        """List these streams. The only one that fits is chosen at once."""
        before = self._selected()
        if before:  # should it vanish, a neighbour's amplifier must not take its place
            self._wanted = before.source_id or before.name
        self.items.clear()
        self._streams = streams
        for stream in streams:
            facts = [f"{len(stream.channels)} channels", f"{stream.rate:g} Hz", stream.kind]
            facts += [f"on {stream.host}"] * bool(stream.host) + ["SIMULATED"] * stream.simulated
            title = " / ".join(dict.fromkeys((stream.name, handle(stream, streams))))
            self.items.addItem(f"{title}\n{', '.join(filter(None, facts))}")
        fitting = [before] if before in streams else eeg_candidates(streams, self._wanted)
        if len(fitting) == 1:
            self.items.setCurrentRow(streams.index(fitting[0]))
        self._advise()

    def _selected(self) -> StreamHeader | None:
        return next((self._streams[each.row()] for each in self.items.selectedIndexes()), None)

    def _advise(self) -> None:
        stream = self._selected()
        if not self._streams:
            advice = (
                "Looking for streams… Start your amplifier's LSL connector, and it will appear "
                "here. To rehearse without one, run: bci-online simulate"
            )
        elif stream and stream.simulated:
            advice = "A simulated participant follows the cues only if you tick Publish."
        else:
            advice = "" if stream else "Choose your amplifier."
        self._advice.setText(advice)
