"""What a stream or a file says about itself."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from xml.etree import ElementTree

import numpy as np

from bci_online.errors import UserError

MAX_CHANNELS = 1024
MAX_RATE = 50_000.0
SIMULATED_SOURCE = "bci-online-simulated"
PLAYED_SOURCE = "bci-online-play"
_MARKER_TYPES = ("mark", "event", "trig", "stim", "annot")
_MICROVOLTS = {
    **dict.fromkeys(("v", "volt", "0"), 1e6),
    **dict.fromkeys(("mv", "millivolt", "-3"), 1e3),
    **dict.fromkeys(("uv", "\N{GREEK SMALL LETTER MU}v", "microvolt", "-6"), 1.0),
    **dict.fromkeys(("nv", "nanovolt", "-9"), 1e-3),
}


@dataclass(frozen=True)
class Channel:
    """A channel as its stream describes it. ``factor`` turns integer samples into ``unit``."""

    label: str = ""
    unit: str = ""
    factor: float = 1.0
    kind: str = field(default="", compare=False)
    bad: bool = field(default=False, compare=False)  # its file marks it so

    @property
    def known_unit(self) -> float | None:
        """The microvolts in one ``unit``, if it is a voltage."""
        return _MICROVOLTS.get(self.unit.strip().casefold().removesuffix("s"))


@dataclass(frozen=True)
class StreamHeader:
    """A stream's description. ``channels`` has one entry per channel, described or not."""

    name: str
    kind: str
    rate: float
    channels: tuple[Channel, ...]
    sample_format: str = "float32"
    source_id: str = ""
    host: str = ""
    xml: str = field(default="", repr=False, compare=False)

    @classmethod
    def from_xml(cls, xml: str) -> "StreamHeader":
        """Read the XML that LSL and XDF share."""
        try:
            info = ElementTree.fromstring(xml)
            count = int(info.findtext("channel_count", ""))
            rate = float(info.findtext("nominal_srate") or 0)
        except (ElementTree.ParseError, ValueError) as error:
            raise UserError(f"A stream's header is damaged ({error}).") from None
        name = info.findtext("name", "")
        check_limits(name, count, rate)
        channels = tuple(map(_channel, info.findall("desc/channels/channel")))
        if len(channels) != count:  # there is no telling which channels the labels belong to
            channels = (
                Channel("", channels[0].unit, channels[0].factor) if channels else Channel(),
            ) * count
        kind, sample_format, source_id, host = (
            info.findtext(tag, "") for tag in ("type", "channel_format", "source_id", "hostname")
        )
        return cls(name, kind, rate, channels, sample_format, source_id, host, xml)

    @property
    def labels(self) -> list[str]:
        """The channels' labels, as the stream spells them."""
        return [channel.label for channel in self.channels]

    @cached_property
    def microvolts(self) -> np.ndarray:
        """The microvolts in each channel's sample of 1, going by the header."""
        return np.array([one.factor * (one.known_unit or 1.0) for one in self.channels])

    def marked_bad(self, labels: Sequence[str]) -> tuple[str, ...]:
        """Return those of its channels' ``labels`` that its file marks as bad."""
        pairs = zip(labels, self.channels, strict=True)
        return tuple(label for label, channel in pairs if channel.bad and label)

    def continues(self, other: "StreamHeader") -> bool:
        """Whether it has another stream's rate and channels."""
        return (self.rate, self.channels) == (other.rate, other.channels)

    @property
    def simulated(self) -> bool:
        """Whether this is a rehearsal: the simulated participant, or a file on ``play``."""
        return self.source_id.startswith((SIMULATED_SOURCE, PLAYED_SOURCE))

    @property
    def is_signal(self) -> bool:
        """Whether it holds numbers at a regular rate, and so could be EEG."""
        events = any(word in self.kind.lower() for word in _MARKER_TYPES)
        return self.sample_format != "string" and self.rate > 0 and not events

    def __str__(self) -> str:
        rate = f"{self.rate:g} Hz" if self.rate else "irregular"
        source = f", source id {self.source_id!r}" if self.source_id else ""
        return f"{self.name!r} (type {self.kind!r}, {len(self.channels)} channels, {rate}{source})"

    def is_called(self, name: str) -> bool:
        """Whether a user's ``name`` means this stream. The source id tells namesakes apart."""
        return name.strip().casefold() in (self.name.strip().casefold(), self.source_id.casefold())


def eeg_candidates(headers: Sequence[StreamHeader], name: str | None) -> list[StreamHeader]:
    """Return the streams that could be the EEG: those of type EEG, or else any regular signal."""
    signals = [one for one in headers if one.is_signal and (name is None or one.is_called(name))]
    return [one for one in signals if one.kind.casefold() == "eeg"] or signals


def listing(headers: Sequence[StreamHeader]) -> str:
    """Return streams as a phrase for a message."""
    return "; ".join(map(str, headers)) or "none"


def several_streams(kind: str, flag: str, headers: Sequence[StreamHeader]) -> UserError:
    """Return the error that asks the user to choose."""
    return UserError(
        f"There are several {kind} streams: {listing(headers)}. "
        f"Choose one with {flag} and its name or source id."
    )


def check_limits(name: str, n_channels: int, rate: float) -> None:
    """Refuse a stream that is beyond any real amplifier."""
    if not (0 < n_channels <= MAX_CHANNELS and 0 <= rate <= MAX_RATE):
        raise UserError(
            f"{name!r} declares {n_channels} channels at {rate:g} Hz. The limits are "
            f"{MAX_CHANNELS} channels and {MAX_RATE:g} Hz: record fewer, or check the source."
        )


def _channel(node: ElementTree.Element) -> Channel:
    try:
        factor = float(node.findtext("scaling_factor") or 1)
    except ValueError:
        factor = math.nan
    label = node.findtext("label") or node.findtext("name") or ""
    unit, kind, status = (node.findtext(tag, "") for tag in ("unit", "type", "status"))
    return Channel(
        label, unit, factor if 0 < abs(factor) < math.inf else 1.0, kind, status == "bad"
    )
