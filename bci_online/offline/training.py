"""``train``: a source model from other people's recordings."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from rich.console import Console

from bci_online import __version__
from bci_online.decoders.model import Model
from bci_online.eeg.channels import DEFAULT_CHANNELS
from bci_online.errors import UserError
from bci_online.files.study import checked
from bci_online.offline.data import load_data
from bci_online.offline.settings import Offline
from bci_online.session.settings import Settings
from bci_online.threads import one_thread

_CAP_SIZES = (2, 3, 5, 8, 13, 21, 32)
_SMALL_CAP = ("C3", "C4", "Cz", "CP3", "CP4", "FC3", "FC4", "CPz")


def train(data: str | Path, settings: Settings) -> Model:
    """Fit a source model on other people's recordings.

    Parameters
    ----------
    data : str or Path
        A folder with one subfolder per person, or ``moabb:NAME``.
    settings : Settings
        Its ``offline`` table names the decoder.

    Returns
    -------
    Model
        For `decoders.model_file.save_model`.
    """
    offline = checked(Offline, settings.offline)
    if len(offline.decoders) > 1:
        raise UserError(f"train fits one decoder. Choose it: --decoder {offline.decoders[0]}")
    if offline.zero_phase:
        raise UserError("A zero-phase filter can't run live. Set zero_phase = false to train.")
    offline.check_extras()
    name, features = offline.decoders[0], offline.features
    with one_thread():
        loaded = load_data(data, settings, offline, offline.features)
        channels, subjects = loaded.channels, loaded.subjects(loaded.people)
        loaded.check_classes(subjects.values())
        decoder = offline.decoder(name, channels, loaded.classes, len(subjects))
        origin = {
            "people": list(subjects),
            "files": loaded.files,
            "credit": loaded.credit,
            "program": f"bci-online {__version__}",
        }
        if net := decoder.get_params().get("net"):
            origin["net"] = net.model_dump_json()
        caps = typical_caps(channels) if decoder.by_subject else [np.arange(len(channels))]
        with Console().status(f"Training {name}") as line:
            decoder.on_epoch = lambda epoch, loss: line.update(
                f"Training {name}: epoch {epoch}, held-out loss {loss:.3f}"
            )
            source = decoder.train(list(subjects.values()), (False, True), caps)
    return Model(name, loaded.classes, channels, features, origin, source, channels)


def typical_caps(channels: Sequence[str]) -> list[np.ndarray]:
    """Return the rows of ever larger caps that grow outwards from the hand areas."""

    def rank(row: int) -> tuple[int, bool]:
        name = channels[row]
        return (*_SMALL_CAP, name).index(name), name not in DEFAULT_CHANNELS

    order = np.array(sorted(range(len(channels)), key=rank))
    return [order[:size] for size in _CAP_SIZES if size < len(order)] + [order]
