"""The ``[offline]`` table of a study file, and the decoders and features that it asks for."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field, field_validator

from bci_online.decoders.base import Decoder
from bci_online.decoders.estimators import DECODERS
from bci_online.decoders.net_settings import PRESETS, NetSettings
from bci_online.decoders.recipe import COMPONENTS_PER_CLASS, mirror_of
from bci_online.eeg.features import Features, Window
from bci_online.errors import UserError, require_extra
from bci_online.files.study import checked
from bci_online.session.settings import Names, Section

_UNLABELED, _LABELED = "train_and_target_unlabeled_", "train_and_target_labeled_"
MODES = {  # MOABB's values, and their older names
    "train": "hos_source_only_blockwise",
    "train_trialwise": "hos_source_only_trialwise",
    f"{_UNLABELED}20p": "hos_unlabeled_20p",
    f"{_UNLABELED}50p": "hos_unlabeled_50p",
    f"{_UNLABELED}full": "hos_unlabeled_100p",
    f"{_LABELED}20p": "hos_labeled_20p",
    f"{_LABELED}50p": "hos_labeled_50p",
}


class Offline(Section):
    """How ``train`` and ``validate`` work. The manual's page on validation describes each key."""

    decoders: Names = Field(default=("sp-mdm",), min_length=1)
    modes: Names = Field(default=(f"{_UNLABELED}20p",), min_length=1)
    protocol: Literal["cross-subject", "cross-session", "pooled"] = "cross-subject"
    exclude: Names = ()
    simulated: bool = False
    band: Window = Features().bands[0]
    window: Window = Features().window
    covariance: Literal["ridge", "oas"] = "ridge"
    zero_phase: bool = False
    plain: bool | None = None  # None: with zero_phase, or with one of the paper's presets
    preset: str = "default"
    net: NetSettings = NetSettings()  # the keys that are given override the preset's
    dataset: dict[str, Any] = Field(default_factory=dict)
    credit: str = ""
    jobs: int = Field(default=1, ge=1, le=1024)
    scheduler: str | None = None

    @field_validator("decoders")
    @classmethod
    def _decoders(cls, names: Names) -> Names:
        return _chosen(names, list(DECODERS))

    @field_validator("modes")
    @classmethod
    def _modes(cls, names: Names) -> Names:
        current = {older: mode for mode, older in MODES.items()}
        return _chosen([current.get(name.lower(), name) for name in names], list(MODES))

    @field_validator("preset")
    @classmethod
    def _preset(cls, name: str) -> str:
        return _chosen([name], list(PRESETS))[0]

    @field_validator("band", "window", mode="before")
    @classmethod
    def _pair(cls, value: Any) -> Any:
        return value.split(",") if isinstance(value, str) else value

    @property
    def features(self) -> Features:
        """The preprocessing. MOABB's has no artifact band."""
        bands = (self.band, *(() if self.zero_phase else Features().bands[1:]))
        if self.window[0] < 0:
            raise UserError("The window can't begin before the cue. Give --window START,END.")
        return checked(
            Features, {"bands": bands, "window": self.window, "covariance": self.covariance}
        )

    def check_extras(self) -> None:
        """Say, before any data is read, what would have to be installed."""
        if any("net" in DECODERS[name]().get_params() for name in self.decoders):
            require_extra("torch", "net", "Training SPD-Mani-Net")

    def decoder(
        self, name: str, channels: Sequence[str], classes: Sequence[str], n_people: int
    ) -> Decoder:
        """Return an untrained decoder for these source people."""
        decoder = DECODERS[name]()
        if "net" in decoder.get_params():
            changes = self.net.model_dump(exclude_unset=True)
            decoder.set_params(net=PRESETS[self.preset].model_copy(update=changes))
        if (self.zero_phase or self.preset != "default") if self.plain is None else self.plain:
            return decoder
        # One person's model is for that person, whose two hemispheres do differ.
        decoder.mirror = mirror_of(channels, classes) if n_people > 1 else None
        decoder.components = COMPONENTS_PER_CLASS * len(classes)
        return decoder.set_params(**decoder.tuned)


def _chosen(names: Sequence[str], known: list[str]) -> tuple[str, ...]:
    names = known if list(names) == ["all"] else [name.lower() for name in names]
    if not set(names) <= set(known):
        raise ValueError(f"choose from {', '.join(known)}")
    return tuple(dict.fromkeys(names))
