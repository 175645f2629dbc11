"""What two sessions must share before their scores may be pooled."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

from bci_online.decoders.model import Model
from bci_online.session.settings import Settings


@dataclass(frozen=True)
class Protocol:
    """How a session was calibrated and decoded, and whether its score is evidence.

    Attributes
    ----------
    model
        A hash of the source model, which the saved calibrations made from one model share.
    calibration, slice_size
        Of the calibration in the session itself: ``none`` and 0 if there was none.
    reused
        The kind of an earlier calibration that was used, if one was.
    """

    classes: tuple[str, ...]
    decoder: str
    model: str
    calibration: str
    slice_size: int
    reused: str
    adaptive: bool
    simulated: bool
    trained_on: bool
    model_name: str = field(compare=False)

    def __str__(self) -> str:
        steps = [f"an earlier {self.reused} calibration"] if self.reused else []
        if self.slice_size:
            steps.append(f"{self.calibration} calibration on {self.slice_size} trials")
        adaptive = ", adaptive" if self.adaptive else ""
        return f"{' and '.join(steps) or 'no calibration'}{adaptive}"


def protocol_of(
    summary: dict[str, Any], settings: Settings, model_name: str, earlier: Model | None
) -> Protocol:
    """Tell the protocol from what the session did, which the operator may have changed."""
    model, reused = summary["model_hash"] or "", ""
    if earlier and earlier.trials:
        reused = "unlabeled" if earlier.trials.labels is None else "labeled"
        lineage = (earlier.decoder, earlier.origin, earlier.features.model_dump())
        model = hashlib.sha256(json.dumps(lineage, sort_keys=True).encode()).hexdigest()
        model_name = "saved calibration"
    kind = "labeled" if settings.calibration == "labeled" else "unlabeled"
    calibrated = bool(summary["calibrations"])
    return Protocol(
        classes=tuple(summary["classes"]),
        decoder=summary["model"]["decoder"],
        model=model,
        calibration=kind if calibrated else "none",
        slice_size=settings.calibration_trials if calibrated else 0,
        reused=reused,
        adaptive=settings.adaptive,
        simulated=summary["simulated"],
        trained_on=summary.get("trained_on_this_data", False),
        model_name=model_name,
    )
