"""Where a session's events can be sent. A new output is one file, and one line in `OUTPUTS`."""

from collections.abc import Callable, Sequence

from bci_online.devices.lsl_outlets import LslOutlets
from bci_online.devices.send import Report, Sender
from bci_online.session.events import Output
from bci_online.session.settings import Settings

# By the setting that asks for it.
OUTPUTS: dict[str, Callable[[Settings, Sequence[str], Report], Output]] = {
    "publish": LslOutlets,
    "send": Sender,
}


def open_outputs(settings: Settings, classes: Sequence[str], report: Report) -> list[Output]:
    """Open those that the user asked for. They may ``report`` their troubles from any thread."""
    return [
        kind(settings, classes, report) for key, kind in OUTPUTS.items() if getattr(settings, key)
    ]
