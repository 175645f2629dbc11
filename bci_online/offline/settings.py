"""The ``[offline]`` table of a study file, and the decoders and features that it asks for."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field, field_validator

from bci_online.decoders import choice
from bci_online.decoders.base import Decoder
from bci_online.decoders.estimators import DECODERS
from bci_online.decoders.model import Model
from bci_online.decoders.net_settings import PRESETS, NetSettings
from bci_online.decoders.pipeline import names_a_file
from bci_online.eeg.features import Features
from bci_online.files.study import checked
from bci_online.session.settings import Names, Pair, Section, Settings

_UNLABELED, _LABELED = "train_and_target_unlabeled_", "train_and_target_labeled_"
MODES = {  # by MOABB's values: the older name, the calibration, and the slice's share of a session
    "train": ("hos_source_only_blockwise", "none", 0.0),
    "train_trialwise": ("hos_source_only_trialwise", "none", 0.0),
    f"{_UNLABELED}20p": ("hos_unlabeled_20p", "unlabeled", 0.2),
    f"{_UNLABELED}50p": ("hos_unlabeled_50p", "unlabeled", 0.5),
    f"{_UNLABELED}full": ("hos_unlabeled_100p", "unlabeled", 1.0),
    f"{_LABELED}20p": ("hos_labeled_20p", "labeled", 0.2),
    f"{_LABELED}50p": ("hos_labeled_50p", "labeled", 0.5),
}


class Offline(Section):
    """How ``train`` and ``validate`` work. The manual's page on validation describes each key."""

    decoders: Names = Field(default=("sp-mdm",), min_length=1)
    modes: Names = Field(default=(f"{_UNLABELED}20p",), min_length=1)
    protocol: Literal["cross-subject", "cross-session", "pooled", "within-session"] = (
        "cross-subject"
    )
    exclude: Names = ()
    simulated: bool = False
    band: Pair | None = None
    window: Pair | None = None
    covariance: Literal["ridge", "oas"] = "ridge"
    zero_phase: bool = False
    plain: bool | None = None  # None: with zero_phase, or with one of the paper's presets
    preset: str = "default"
    net: NetSettings = NetSettings()  # the keys that are given override the preset's
    dataset: dict[str, Any] = Field(default_factory=dict)
    rest: bool = False
    credit: str = ""
    jobs: int | None = Field(default=None, ge=1, le=1024)
    scheduler: str | None = None

    @field_validator("decoders")
    @classmethod
    def _decoders(cls, names: Names) -> Names:
        files = tuple(filter(names_a_file, names))
        return _chosen([one for one in names if one not in files], list(DECODERS)) + files

    @field_validator("modes")
    @classmethod
    def _modes(cls, names: Names) -> Names:
        current = {older: mode for mode, (older, *_) in MODES.items()}
        return _chosen([current.get(name.lower(), name) for name in names], list(MODES))

    @field_validator("preset")
    @classmethod
    def _preset(cls, name: str) -> str:
        return _chosen([name], list(PRESETS))[0]

    @classmethod
    def of(cls, settings: Settings) -> "Offline":
        """Return a study's table. The top-level decoder, band and window fill it in."""
        shared = {"decoders": settings.decoder, "band": settings.band, "window": settings.window}
        offline = checked(cls, {k: v for k, v in shared.items() if v} | settings.offline)
        for name in offline.decoders:  # before any data is read, say what is amiss
            offline.features(name)
        return offline

    def features(self, name: str) -> Features:
        """Return a decoder's preprocessing. MOABB's has no artifact band."""
        others: dict[str, Any] = {"covariance": self.covariance}
        if self.zero_phase:
            others["bands"] = [self.band or Features().bands[0]]
        return choice.features_for(choice.decoder_named(name), self.band, self.window, **others)

    def decoder(self, name: str, blank: Model, n_people: int) -> Decoder:
        """Return an untrained decoder for these source people."""
        decoder = choice.decoder_named(name)
        if "net" in decoder.get_params():
            changes = self.net.model_dump(exclude_unset=True)
            decoder.set_params(net=PRESETS[self.preset].model_copy(update=changes))
        plain = (self.zero_phase or self.preset != "default") if self.plain is None else self.plain
        return decoder if plain else choice.improved(decoder, blank, n_people)


def _chosen(names: Sequence[str], known: list[str]) -> tuple[str, ...]:
    names = known if list(names) == ["all"] else [name.lower() for name in names]
    if not set(names) <= set(known):
        raise ValueError(f"choose from {', '.join(known)}")
    return tuple(dict.fromkeys(names))
