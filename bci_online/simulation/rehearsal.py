"""The simulated participant as a session's own source of EEG, without LSL."""

import math
import zlib

from pylsl import local_clock

from bci_online.devices.discovery import header_of
from bci_online.devices.input_source import InputSource
from bci_online.eeg.inputs import ClockOffset, Opened
from bci_online.eeg.markers import CUE_CODES, TRIAL_END
from bci_online.session.events import Event, Marked
from bci_online.session.settings import ANONYMOUS, Settings
from bci_online.simulation.simulator import AmplifierModel

_SIMULATED = "simulated"
_RATE, _N_CHANNELS, _CHUNK_S = 250.0, 32, 0.02
_IMAGINED = {code: name for name, code in CUE_CODES.items()} | {TRIAL_END: ""}
# What belongs to a real amplifier, a real device or a real study.
_LEFT_OUT = {
    *("stream", "markers", "board", "port", "cap", "labels", "drop"),
    *("send", "publish", "allocation", "out"),
}


def rehearsal_settings(settings: Settings) -> Settings:
    """Return settings that send nothing, under an ID that keeps a real person's files clean."""
    participant = settings.participant
    if not participant.startswith(_SIMULATED):
        participant = _SIMULATED if participant == ANONYMOUS else f"{_SIMULATED}-{participant}"
    changes = {key: getattr(Settings(), key) for key in _LEFT_OUT}
    changes |= {"participant": participant[:64], "borrow_calibration": True}
    return settings.model_copy(update=changes)


class RehearsalSource(InputSource):
    """Records a simulated participant's EEG as it falls due. Each ID is another person."""

    def __init__(self, participant: str) -> None:
        super().__init__("eeg")
        seed = zlib.crc32(participant.encode())
        self._model = AmplifierModel(_RATE, _N_CHANNELS, (), local_clock(), seed)
        self.header = header_of(self._model.info("Simulated participant"))

    def follow(self, event: Event) -> None:
        """Imagine what the built-in protocol cues."""
        if isinstance(event, Marked) and event.code in _IMAGINED:
            self._model.participant.imagine(_IMAGINED[event.code])

    def _run(self) -> None:
        recorder = self._recorder
        recorder.put(Opened(self.header))
        recorder.put(ClockOffset("eeg", local_clock(), 0.0))
        while True:
            samples = self._model.read(math.ceil(_RATE * _CHUNK_S))
            if self._stopping.wait(samples.stamps[-1] - local_clock()):
                return
            recorder.put(samples)
