"""Telling the operator when a signal's rate or amplitude contradicts its header."""

from collections.abc import Iterator

from bci_online.eeg.signal import Signal
from bci_online.session.events import Notice


class SignalWatch:
    """Says each thing once, when it changes."""

    def __init__(self) -> None:
        self._wrong_rate = False
        self._factor = 1.0

    def __call__(self, signal: Signal) -> Iterator[Notice]:
        timeline = signal.timeline
        if timeline.measured_rate and timeline.wrong_rate != self._wrong_rate:
            self._wrong_rate = timeline.wrong_rate
            yield (
                Notice(wrong_rate_message(signal.rate, timeline.measured_rate), "error")
                if timeline.wrong_rate
                else Notice(f"The stream delivers its {signal.rate:g} Hz again.", "info")
            )
        if timeline.count >= timeline.block and signal.units.factor != self._factor:
            self._factor = signal.units.factor
            channel = signal.described[0]
            said = f"its unit, {channel.unit!r}" if channel.known_unit else "microvolts"
            yield Notice(
                f"The EEG's amplitude contradicts {said}: it is multiplied by {self._factor:g} "
                "for decoding. The recording keeps the values as they were sent."
                if self._factor != 1
                else "The EEG's amplitude fits its unit again."
            )


def wrong_rate_message(declared: float, measured: float) -> str:
    """Name both rates, and the remedy."""
    return (
        f"The stream declares {declared:g} Hz but delivers {measured:.0f} Hz, so no decisions are "
        "made. Check the amplifier's rate setting and its wireless link."
    )
