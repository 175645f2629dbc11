"""Electrode names, and the choice of those to decode."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from bci_online.eeg.triggers import is_trigger
from bci_online.errors import UserError

DEFAULT_CHANNELS = tuple(row + place for row in ("FC", "C", "CP") for place in "531z246")
ALL = ("all",)
MIN_CHANNELS = 2

_ROWS = "Fp AFp AF AFF F FFT FFC FT FC FTT FCC T C TTP CCP TP CP TPP CPP P PPO PO POO O OI I"
_ROW_SPELLING = {row.lower(): row for row in _ROWS.split()}
_SITE = re.compile(rf"({'|'.join(_ROW_SPELLING)})(z|10|[1-9])((?<!z)h)?")
LINES = tuple(row for row in _ROW_SPELLING.values() if "T" not in row)  # from front to back
_OLD_NAMES = {"T3": "T7", "T4": "T8", "T5": "P7", "T6": "P8"}
_DECORATED = re.compile(
    r"(?:eeg[ _:.-]*)?(\w+?)\.*"  # EEG C3..
    r"(?: ?[-_:/ ] ?(?:ref\w*|avg|av|ar|car|le|[am][12]|[am]1[am]2|eeg))?"  # against a reference
    r" ?(?:[(\[].*)?"  # (remarks)
)
_SOCKET = re.compile(r"(?:eeg[ _:.-]*|1-)?([a-h])0*(\d+)(?:-ref|_box1)?")


class Site(NamedTuple):
    """A position of the 10-5 system. ``number`` is odd on the left, and 0 on the midline."""

    row: str
    number: int
    half: bool

    def __str__(self) -> str:
        return f"{self.row}{self.number or 'z'}{'h' if self.half else ''}"

    @property
    def steps(self) -> float:
        """How far it lies to the right of the midline: C2 is 1, and C3 is -2."""
        return ((self.number + 1) // 2 - 0.5 * self.half) * (-1) ** self.number

    @property
    def line(self) -> int:
        """Its row's place in `LINES`."""
        return LINES.index(self.row.replace("T", "C"))

    @property
    def opposite(self) -> "Site":
        """Its mirror image."""
        step = 1 if self.number % 2 else -1
        return self._replace(number=self.number + step) if self.number else self


def site_of(label: str) -> Site | None:
    """Return the position that an undecorated label names, in any case."""
    if parts := _SITE.fullmatch(label.lower()):
        return Site(_ROW_SPELLING[parts[1]], int(parts[2].replace("z", "0")), bool(parts[3]))
    return None


@lru_cache(4096)
def standard_label(text: str) -> str:
    """Return ``FCz`` for ``EEG FCZ-Ref`` and the like. Other labels only lose their padding."""
    label = text.strip(" \t\r\n\0'\"").split("\n")[0].strip()
    core = _DECORATED.fullmatch(label.lower()) if len(label) < 100 else None
    site = site_of(core[1]) if core else None
    return _OLD_NAMES.get(str(site), str(site)) if site else label


def is_site(label: str) -> bool:
    """Whether a label in standard spelling is a position of the 10-5 system."""
    return site_of(label) is not None


def channel_type(label: str) -> str:
    """Return ``eeg``, ``eog``, ``ecg``, ``emg`` or ``misc``, going by a standard label."""
    named = re.search("eog|ecg|emg", label.lower().replace("ekg", "ecg"))
    electrode = is_site(label) or re.fullmatch(r"[A-H]\d+( socket)?|M[12]|Nz", label)
    return "eeg" if electrode else named[0] if named else "misc"


def resolve_labels(declared: Sequence[str], given: Sequence[str] = ()) -> tuple[str, ...]:
    """Return a standard label, or an empty one, for each channel.

    ``given`` names the first channels in order or, as ``A1=Fp1``, the channels of those names.
    """
    own = [standard_label(label) for label in declared]
    if {"C11", "C12"} <= set(own):
        # BioSemi numbers its sockets A1 to H32, and socket C3 is nowhere near the site C3.
        own = [f"{label} socket" if is_site(label) else label for label in own]
    by_name = any("=" in entry for entry in given)
    named = _by_name(declared, given) if by_name else _in_order(declared, given)
    taken = set(named.values())
    return tuple(named.get(row, "" if label in taken else label) for row, label in enumerate(own))


def _in_order(declared: Sequence[str], given: Sequence[str]) -> dict[int, str]:
    if len(given) > len(declared):
        raise UserError(
            f"--labels has {len(given)} names, but there are only {len(declared)} channels. "
            "Give at most one name per channel, in the amplifier's order."
        )
    named = dict(enumerate(map(standard_label, given)))
    for row, label in named.items():
        if is_site(label) and is_trigger(declared[row]):
            raise UserError(
                f"--labels calls channel {row + 1} {label}, but that is the trigger channel "
                f"{declared[row]}, so the names are out of step. Put {declared[row]} in that "
                "place, or name channels by their sockets, such as A1=Fp1."
            )
    return named


def _by_name(declared: Sequence[str], given: Sequence[str]) -> dict[int, str]:
    pairs = [entry.rpartition("=") for entry in given]
    sites = {_socket_key(socket): standard_label(site) for socket, _, site in pairs}
    if "" in sites or len(sites) < len(pairs):
        raise UserError("Write every one of --labels as SOCKET=SITE, each socket once, or none.")
    if not any(declared) and len(declared) == len(sites):
        return dict(enumerate(sites.values()))
    keys = list(map(_socket_key, declared))
    absent = [socket for socket, *_ in pairs if _socket_key(socket) not in keys]
    if not absent:
        return {row: sites[key] for row, key in enumerate(keys) if key in sites}
    if set(sites.values()) <= set(map(standard_label, declared)):  # they have their sites already
        return {}
    raise UserError(
        f"The cap's labels name the sockets {', '.join(absent[:8])}{', ...' * (len(absent) > 8)}, "
        f"but the channels are {', '.join(filter(None, declared[:70])) or 'without names'}. Choose "
        "this amplifier's cap, or name the channels in its order with --labels C3,C4,..."
    )


def _socket_key(label: str) -> str:
    key = standard_label(label).casefold()
    return "".join(parts.groups()) if (parts := _SOCKET.fullmatch(key)) else key


def choose_channels(
    labels: Sequence[str], asked: Sequence[str] = (), default: Sequence[str] = DEFAULT_CHANNELS
) -> tuple[str, ...]:
    """Return the channels to decode, in an order that doesn't depend on the amplifier's."""
    if tuple(name.lower() for name in asked) == ALL:
        asked, default = (), sorted(set(filter(is_site, labels)))
    spelling = {label.casefold(): label for label in labels if label}
    wanted = [spelling.get(name.casefold(), name) for name in map(standard_label, asked)]
    chosen = tuple(name for name in dict.fromkeys(wanted or default) if name and name in labels)
    missing = [name for name in wanted if name not in chosen]
    repeated = [name for name, count in Counter(labels).items() if count > 1 and name in chosen]
    remedy = "Name the channels in the amplifier's order with --labels C3,C4,..."
    if not any(labels):
        raise UserError(f"The {len(labels)} channels have no labels, or not one each. {remedy}")
    if repeated:
        raise UserError(f"More than one channel is labelled {', '.join(repeated)}. {remedy}")
    found = f"The channels are {', '.join(filter(None, labels[:70]))}"
    if missing:
        raise UserError(f"No channel is labelled {', '.join(missing)}. {found}. {remedy}")
    if len(chosen) < MIN_CHANNELS:
        raise UserError(
            f"No usable channels: decoding needs {MIN_CHANNELS} or more of "
            f"{', '.join(wanted or default)}. {found}. {remedy}, or choose others with --channels."
        )
    return chosen
