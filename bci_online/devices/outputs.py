"""Where a session's events can be sent. A new output is one file, and one line in `OUTPUTS`."""

from collections.abc import Callable, Sequence

from bci_online.devices.lsl_outlets import LslOutlets
from bci_online.session.events import Output
from bci_online.session.settings import Settings

# By the setting that asks for it. Each is given that setting's value, and the classes.
OUTPUTS: dict[str, Callable[..., Output]] = {"publish": lambda _, classes: LslOutlets(classes)}


def open_outputs(settings: Settings, classes: Sequence[str]) -> list[Output]:
    """Open those that the user asked for."""
    asked = {key: getattr(settings, key) for key in OUTPUTS}
    return [OUTPUTS[key](value, classes) for key, value in asked.items() if value]
