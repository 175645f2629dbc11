"""Finding streams on the network."""

import contextlib
import time
from collections.abc import Callable, Iterable

import pylsl

from bci_online.eeg.header import StreamHeader, eeg_candidates, listing, several_streams
from bci_online.errors import UserError

PATIENCE_S = 15.0
_SCAN_S = 1.0

Found = list[tuple[StreamHeader, pylsl.StreamInfo]]


def header_of(info: pylsl.StreamInfo) -> StreamHeader:
    """Return a stream's header. Only an inlet's ``info`` has the channels' descriptions."""
    try:
        return StreamHeader.from_xml(info.as_xml())
    except UnicodeDecodeError as error:  # such as a micro sign in Latin-1
        return StreamHeader.from_xml(error.object.decode(errors="replace"))


def described(infos: Iterable[pylsl.StreamInfo]) -> Found:
    """Pair streams with their headers, in order of name, leaving out those beyond the limits."""
    found = []
    for info in infos:
        with contextlib.suppress(UserError):
            found.append((header_of(info), info))
    return sorted(found, key=lambda pair: str(pair[0]))


def find_streams(
    eeg: str | None, markers: str | None, give_up: Callable[[], bool]
) -> tuple[pylsl.StreamInfo, pylsl.StreamInfo | None, list[str]]:
    """Wait for the EEG stream and any named marker stream. Also return all the uids in sight."""
    deadline = time.monotonic() + PATIENCE_S
    while True:
        infos = pylsl.resolve_streams(_SCAN_S)
        found = described(infos)
        headers = [header for header, _ in found]
        cues = [one for one in headers if markers and one.is_called(markers)]
        cues = [one for one in cues if not one.is_signal] or cues
        signals = eeg_candidates([one for one in headers if one not in cues], eeg)
        if len(signals) > 1:
            raise several_streams("EEG", "--stream", signals)
        if len(cues) > 1:
            raise several_streams("marker", "--markers", cues)
        if signals and (cues or not markers):
            by_header = dict(found)
            uids = [info.uid() for info in infos]
            return by_header[signals[0]], by_header[cues[0]] if cues else None, uids
        for info in () if signals else infos:
            if info.type().casefold() == "eeg" and eeg in (None, info.name()):
                header_of(info)  # raises if this is the amplifier, and beyond the limits
        if time.monotonic() > deadline or give_up():
            kind, name = ("marker", markers) if signals else ("EEG", eeg)
            raise UserError(
                f"No {kind} stream{f' called {name!r}' if name else ''} was found. Streams in "
                f"sight: {listing(headers)}. Start the program that sends it, and check the "
                "firewall. `bci-online streams` lists what is visible, and `bci-online demo` "
                "needs no amplifier."
            )
