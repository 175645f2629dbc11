"""BCI2000's .dat: a header in text, and then each sample's channels and states."""

import re
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from bci_online.eeg.header import Channel, check_limits
from bci_online.eeg.inputs import Samples
from bci_online.errors import UserError
from bci_online.files.array_recording import ArrayRecording

_FIRST_LINE = re.compile(
    rb"(?:BCI2000V= *\S+ +)?HeaderLen= *(\d+) +SourceCh= *(\d+) +State[vV]ectorLen= *(\d+)"
    rb"(?: +DataFormat= *(\w+))?"
)
_FORMATS = {b"int16": "<i2", b"int32": "<i4", b"float32": "<f4"}
_CUES = ("StimulusCode", "TargetCode")
_QUANTITY = re.compile(r"([-+]?[\d.]+(?:[eE][-+]?\d+)?)(.*)")
_PREFIXES = {"": 1.0, "k": 1e3, "m": 1e-3, "mu": 1e-6, "u": 1e-6, "µ": 1e-6, "n": 1e-9}


def is_bci2000(path: Path) -> bool:
    """Whether a file begins as BCI2000's do. Other programs' files end in .dat too."""
    with path.open("rb") as file:
        return bool(_FIRST_LINE.match(file.read(200)))


def open_bci2000(path: Path) -> ArrayRecording:
    """Open a file, leaving its samples on disk."""
    try:
        return _open(path)
    except (ValueError, LookupError, OverflowError) as error:
        raise UserError(
            f"The BCI2000 header of {path} is damaged or incomplete ({error}). Use another copy."
        ) from None


def _open(path: Path) -> ArrayRecording:
    size = path.stat().st_size
    with path.open("rb") as file:
        first = _FIRST_LINE.match(file.read(200))
        assert first, "is_bci2000 comes first"
        header_size, n_channels, n_state_bytes = map(int, first.groups()[:3])
        file.seek(0)
        header = file.read(min(header_size, size)).decode("latin-1")
    states, parameters = header.split("[ Parameter Definition ]", 1)
    rate = _hertz(_parameter(parameters, "SamplingRate")[0])
    check_limits(path.name, n_channels, rate)
    values = ("values", _FORMATS[first[4] or b"int16"], (n_channels,))
    layout = np.dtype([values, ("states", "u1", (n_state_bytes,))])
    count, cut_off = divmod(size - header_size, layout.itemsize)
    if count < 1:
        raise UserError(f"{path} ends before its first sample. Give another file.")
    rows = np.memmap(path, layout, "r", header_size, (count,))

    names = _per_channel(parameters, "ChannelNames", n_channels, "")
    gains = _per_channel(parameters, "SourceChGain", n_channels, "0.033")  # BCI2000's default
    zeros = np.array(_per_channel(parameters, "SourceChOffset", n_channels, "0"), float)
    codes = {
        name: _state(rows["states"], *map(int, place.groups()))
        for name in _CUES
        if (place := re.search(rf"^{name} +(\d+) +\d+ +(\d+) +(\d+)", states, re.MULTILINE))
    }
    samples = Samples(np.arange(count) / rate, rows["values"])
    recording = ArrayRecording(
        path, rate, tuple(map(_channel, names, gains)), samples, codes, zeros
    )
    if cut_off:
        recording.warn(f"{path} ends inside a sample. All before it is read.")
    return recording


def _parameter(parameters: str, name: str) -> list[str]:
    """Return the words after a parameter's name. A lone % is an empty one."""
    line = re.search(rf"^\S+ +\S+ +{name}=(.*?)(?: //|$)", parameters, re.MULTILINE)
    if not line:
        raise LookupError(f"it has no {name}")
    return ["" if word == "%" else unquote(word, "latin-1") for word in line[1].split()]


def _per_channel(parameters: str, name: str, n_channels: int, default: str) -> list[str]:
    """Return a list's entries, which follow either their number or their titles in braces."""
    words = _parameter(parameters, name) if f" {name}=" in parameters else ["0"]
    start = words.index("}") + 1 if words[0] == "{" else 1
    count = start - 2 if words[0] == "{" else int(words[0])
    return (words[start : start + count] + [default] * n_channels)[:n_channels]


def _quantity(text: str) -> tuple[float, str]:
    if not (parts := _QUANTITY.fullmatch(text)) or not 0 < abs(float(parts[1])) < np.inf:
        raise ValueError(f"{text[:20]!r} is no rate or gain")
    return float(parts[1]), parts[2]


def _hertz(text: str) -> float:
    number, unit = _quantity(text)
    return number * _PREFIXES[unit.removesuffix("Hz")]


def _channel(name: str, gain: str) -> Channel:
    """A gain without a unit gives microvolts. One of 0 is a channel that was switched off."""
    number, unit = (1.0, "unknown") if re.fullmatch(r"0[.0]*", gain) else _quantity(gain)
    if unit.endswith("V"):
        number, unit = number * _PREFIXES[unit[:-1]] * 1e6, ""
    return Channel(name, unit or "microvolts", number, bad=unit == "unknown")


def _state(vectors: np.ndarray, n_bits: int, byte: int, bit: int) -> np.ndarray:
    """Return one state of every sample. Its bits run from the lowest, across bytes."""
    if n_bits > 32:
        raise ValueError("a state has over 32 bits")
    spanned = range(-(-(bit + n_bits) // 8))
    whole = sum(vectors[:, byte + n].astype(np.int64) << 8 * n for n in spanned)
    return np.broadcast_to((whole >> bit) & ((1 << n_bits) - 1), len(vectors))
