"""Finding streams on the network."""

import contextlib
import time
from collections.abc import Callable, Iterable, Sequence

import pylsl
from pylsl.util import LostError
from pylsl.util import TimeoutError as LslTimeoutError

from bci_online.eeg.channels import resolve_labels
from bci_online.eeg.header import StreamHeader, eeg_candidates, listing, several_streams
from bci_online.eeg.markers import marker_channel
from bci_online.eeg.triggers import trigger_columns
from bci_online.errors import UserError

PATIENCE_S = 15.0
_SCAN_S = 1.0
_HEADER_S = 5.0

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


def cue_column(header: StreamHeader, markers: str, labels: Sequence[str]) -> int | None:
    """Return the EEG's channel that ``markers`` names, itself or by the stream's name."""
    names = resolve_labels(header.labels, labels)
    columns = trigger_columns(header, names, markers)
    if len(columns) > 1:
        raise UserError(
            f"{header.name!r} has the trigger channels {', '.join(names[n] for n in columns)}. "
            "Give --markers the one that holds the cues."
        )
    return columns[0] if columns else None


def _holds_cues(info: pylsl.StreamInfo, markers: str, labels: Sequence[str]) -> bool:
    try:
        header = header_of(pylsl.StreamInlet(info, recover=False).info(_HEADER_S))
    except (LostError, LslTimeoutError):
        return False
    return cue_column(header, markers, labels) is not None


def _called(headers: Sequence[StreamHeader], markers: str | None) -> list[StreamHeader]:
    """Return the streams that ``markers`` could mean, with or without a channel's number."""
    names = filter(None, (markers, marker_channel(markers)[0]))
    called = ([one for one in headers if one.is_called(name)] for name in names)
    cues = next(filter(None, called), list[StreamHeader]())
    return [one for one in cues if not one.is_signal] or cues


def find_markers(markers: str, give_up: Callable[[], bool]) -> tuple[pylsl.StreamInfo, list[str]]:
    """Wait for a marker stream alone. Also return all the uids in sight."""
    deadline = time.monotonic() + PATIENCE_S
    while True:
        infos = pylsl.resolve_streams(_SCAN_S)
        found = described(infos)
        headers = [header for header, _ in found]
        if len(cues := _called(headers, markers)) > 1:
            raise several_streams("marker", "--markers", cues)
        if cues:
            return dict(found)[cues[0]], [info.uid() for info in infos]
        if time.monotonic() > deadline or give_up():
            raise UserError(
                f"No marker stream called {markers!r} was found. Streams in sight: "
                f"{listing(headers)}. Start the program that sends it, and check the firewall."
            )


def find_streams(
    eeg: str | None, markers: str | None, give_up: Callable[[], bool], labels: Sequence[str] = ()
) -> tuple[pylsl.StreamInfo, pylsl.StreamInfo | None, list[str]]:
    """Wait for the EEG stream and any named marker stream. Also return all the uids in sight.

    There is no marker stream if the cues are in a channel of the EEG.
    """
    deadline = time.monotonic() + PATIENCE_S
    while True:
        infos = pylsl.resolve_streams(_SCAN_S)
        found = described(infos)
        headers = [header for header, _ in found]
        cues = _called(headers, markers)
        if own := [one for one in cues if one in eeg_candidates(headers, eeg)]:
            others = eeg_candidates([one for one in headers if one not in cues], eeg)
            if not others or own[0].kind.casefold() == "eeg":  # the EEG's own name was given
                headers, cues = own, []
        signals = eeg_candidates([one for one in headers if one not in cues], eeg)
        if len(signals) > 1:
            raise several_streams("EEG", "--stream", signals)
        if len(cues) > 1:
            raise several_streams("marker", "--markers", cues)
        by_header = dict(found)
        if signals and (cues or not markers or _holds_cues(by_header[signals[0]], markers, labels)):
            uids = [info.uid() for info in infos]
            return by_header[signals[0]], by_header[cues[0]] if cues else None, uids
        for info in () if signals else infos:
            if info.type().casefold() == "eeg" and eeg in (None, info.name()):
                header_of(info)  # raises if this is the amplifier, and beyond the limits
        if time.monotonic() > deadline or give_up():
            kind, name = ("marker", markers) if signals else ("EEG", eeg)
            nor = ", nor such a trigger channel in the EEG" if signals else ""
            raise UserError(
                f"No {kind} stream{f' called {name!r}' if name else ''} was found{nor}. Streams in "
                f"sight: {listing(list(by_header))}. Start the program that sends it, and check "
                "the firewall. `bci-online streams` lists what is visible, and `bci-online demo` "
                "needs no amplifier."
            )
