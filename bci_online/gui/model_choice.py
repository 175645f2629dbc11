"""The choice of a model."""

from pathlib import Path

from PySide6.QtCore import Signal

from bci_online.gui.fields import Choice
from bci_online.gui.widgets import choose_files

MODELS = "Models (*.bcimodel);;All files (*)"
_KNOWN = {
    "starter": "Starter: left or right hand (windowed SP-MDM)",
    "last": "The participant's latest model",
    "starter-sp-mdm": "Starter: left or right hand (SP-MDM)",
    "starter-spd-mani-net": "Starter: left or right hand (SPD-Mani-Net)",
}
_NONE = "None: learn from a labeled calibration, or else only record"


class ModelChoice(Choice):
    """The bundled models, and any file. ``source`` is None while the choice is ``unset``."""

    chosen = Signal(str)

    def __init__(self, unset: str = "", offer_none: bool = False) -> None:
        super().__init__(_KNOWN | {"none": _NONE} if offer_none else _KNOWN, unset)
        self.setMinimumContentsLength(30)
        self.addItem("A model file…")
        self.source: str | None = self.currentData()
        self.activated.connect(self._activated)

    def select(self, model: str | None) -> None:
        """Show a model, adding it to the list if need be."""
        self.source = model
        if model and self.findData(model) < 0:
            text = _NONE if model == "none" else Path(model).name
            self.insertItem(self.count() - 1, text, model)
        super().select(model)

    def _activated(self, index: int) -> None:
        if index < self.count() - 1:
            self._choose(self.itemData(index))
        else:
            self.select(self.source)  # stays if the dialog is cancelled
            choose_files(self, "Choose a model", lambda path: self._choose(str(path)), MODELS)

    def _choose(self, model: str | None) -> None:
        self.select(model)
        self.chosen.emit(model or "")
