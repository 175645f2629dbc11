"""``train``: a source model from other people's recordings."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from bci_online import __version__
from bci_online.decoders.estimators import SPMDM, SPDManiNet
from bci_online.decoders.model import Model
from bci_online.errors import UserError
from bci_online.files.study import checked
from bci_online.offline.data import load_data
from bci_online.offline.progress import progress_bar
from bci_online.offline.settings import Offline
from bci_online.session.settings import Settings

_CAP_SIZES = (2, 3, 5, 8, 13, 21, 32)
_SMALL_CAP = ("C3", "C4", "Cz", "CP3", "CP4", "FC3", "FC4", "CPz")


def train(data: str | Path, settings: Settings) -> Model:
    """Fit the decoder of ``settings.offline`` on a folder of people, or on ``moabb:NAME``."""
    offline = checked(Offline, settings.offline)
    if len(offline.decoders) > 1:
        raise UserError(f"train fits one decoder. Choose it: --decoder {offline.decoders[0]}")
    if offline.zero_phase:
        raise UserError("A zero-phase filter can't run live. Set zero_phase = false to train.")
    offline.check_extras()
    name, features = offline.decoders[0], offline.features
    with threadpool_limits(1):  # the matrices are too small to share out
        loaded = load_data(data, settings, offline)
        channels, persons = loaded.channels, loaded.persons(loaded.people)
        loaded.check_classes(list(persons.values()))
        decoder = offline.decoder(name, channels, loaded.classes, len(persons))
        origin = {
            "people": list(persons),
            "files": loaded.files,
            "credit": loaded.credit,
            "program": f"bci-online {__version__}",
        }
        caps = typical_caps(channels) if isinstance(decoder, SPMDM) else [np.arange(len(channels))]
        with progress_bar() as bar:
            task = bar.add_task(f"Training {name}", total=1)
            if isinstance(decoder, SPDManiNet) and decoder.net:
                origin["net"] = decoder.net.model_dump_json()
                decoder.on_epoch = lambda epoch, loss: bar.update(
                    task, description=f"Training {name}: epoch {epoch}, held-out loss {loss:.3f}"
                )
            source = decoder.train(list(persons.values()), (False, True), caps)
            bar.update(task, completed=1, description=f"Training {name}")
    return Model(name, loaded.classes, channels, features, origin, source, channels)


def typical_caps(channels: Sequence[str]) -> list[np.ndarray]:
    """Return the rows of ever larger caps that grow outwards from the hand areas."""

    def rank(row: int) -> tuple[int, bool]:
        name = channels[row]
        sensorimotor = re.fullmatch(r"(FC|C|CP)[z1-6]", name) is not None
        return (*_SMALL_CAP, name).index(name), not sensorimotor

    order = np.array(sorted(range(len(channels)), key=rank))
    return [order[:size] for size in _CAP_SIZES if size < len(order)] + [order]
