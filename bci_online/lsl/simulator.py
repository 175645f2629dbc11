"""The simulated amplifier on LSL."""

import contextlib
import math
import queue
import threading
from collections.abc import Collection, Iterator
from itertools import cycle
from typing import Self

import numpy as np
import pylsl
from pylsl.util import LostError
from pylsl.util import TimeoutError as LslTimeoutError

from bci_online.eeg.header import check_limits
from bci_online.eeg.markers import CUE_CODES
from bci_online.errors import UserError
from bci_online.lsl.amplifier import AmplifierModel
from bci_online.lsl.faults import EPISODES, FAULTS
from bci_online.lsl.outlets import MARKERS

_CHUNK_S, _BURST_S = 0.02, 0.12
_STALL_S, _AWAY_S = 2.0, 1.0
_TRIAL_END = 800
_CLASS_OF_CODE = {code: name for name, code in CUE_CODES.items()} | {_TRIAL_END: ""}


class SimulatedAmplifier:
    """Sends a simulated participant's EEG from a thread, for as long as it is entered.

    The participant follows the cues of any session that publishes them. With ``cue_every``, it
    cues itself instead, at that interval, on the stream ``<name>-markers``.

    Parameters
    ----------
    faults : collection of str
        Keys of `FAULTS`. Those that strike at a moment take turns, ``fault_every`` seconds apart.
    """

    def __init__(
        self,
        name: str = "Simulated participant",
        rate: float = 250.0,
        n_channels: int = 32,
        faults: Collection[str] = (),
        cue_every: float | None = None,
        classes: Collection[str] = ("left", "right"),
        fault_every: float = 20.0,
        seed: int = 0,
    ) -> None:
        check_limits(name, n_channels, rate)
        if unknown := set(faults) - set(FAULTS) or set(classes) - set(CUE_CODES):
            known = FAULTS if set(faults) - set(FAULTS) else CUE_CODES
            raise UserError(f"Can't simulate {', '.join(unknown)}. Choose from {', '.join(known)}.")
        self.name = name
        self._outlet: pylsl.StreamOutlet = None
        self._rate, self._n_channels, self._faults, self._seed = rate, n_channels, faults, seed
        self._cue_every, self._classes, self._fault_every = cue_every, list(classes), fault_every
        self._strikes: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._stopping = threading.Event()
        self._threads = [threading.Thread(target=self._send, daemon=True)]
        if cue_every:
            info = pylsl.StreamInfo(f"{name}-markers", "Markers", 1, 0, "string", f"{name}-markers")
            self._cues = pylsl.StreamOutlet(info)
        else:
            self._threads.append(threading.Thread(target=self._follow, daemon=True))
        if "twin-streams" in faults:
            self._twin = pylsl.StreamOutlet(pylsl.StreamInfo(name, "ACC", 3, 50, "float32", "twin"))
        self._switch_on()

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        self._outlet = self._cues = self._twin = None

    def strike(self, fault: str) -> None:
        """Bring on one of the faults that strike at a moment."""
        self._strikes.put(fault)

    def _switch_on(self) -> None:
        now = pylsl.local_clock()
        self._model = AmplifierModel(self._rate, self._n_channels, self._faults, now, self._seed)
        self._outlet = pylsl.StreamOutlet(self._model.info(self.name))

    def _send(self) -> None:
        episodes = cycle([fault for fault in self._faults if fault in EPISODES])
        order = self._cue_order()
        next_cue = next_fault = math.inf
        while not self._stopping.is_set():
            model = self._model
            n_times = math.ceil(model.rate * (_BURST_S if "bursty" in self._faults else _CHUNK_S))
            if next_fault == math.inf and self._outlet.have_consumers():
                next_cue = model.now + (self._cue_every or math.inf)
                next_fault = model.now + self._fault_every
            if model.now >= next_cue:
                if "odd-markers" in self._faults:
                    self._cues.push_chunk([[""], ["\x1b[2J=1+1"], ["<b>&"]])
                self._cues.push_sample([model.cue(next(order))], model.now)
                next_cue = model.now + (self._cue_every or math.inf)
            samples = model.read(n_times)
            self._stopping.wait(model.now - 1 / model.rate - pylsl.local_clock())
            if len(samples.stamps):
                self._outlet.push_chunk(samples.values, samples.stamps.tolist())
            if model.now >= next_fault:
                next_fault = model.now + self._fault_every
                self.strike(next(episodes, ""))
            if not self._strikes.empty():
                self._suffer(self._strikes.get())

    def _suffer(self, fault: str) -> None:
        if fault == "stall":
            self._stopping.wait(_STALL_S)
        elif fault.startswith("restart"):
            self._outlet = None
            self._stopping.wait(_AWAY_S)
            self._rate *= 2 if fault == "restart-changed" and self._rate < 20_000 else 1
            self._switch_on()
        else:
            self._model.strike(fault)

    def _cue_order(self) -> Iterator[str]:
        random = np.random.default_rng(self._seed)
        while True:
            yield from random.permutation(self._classes * 2).tolist()

    def _follow(self) -> None:
        while not self._stopping.is_set():
            for info in pylsl.resolve_byprop("name", MARKERS, timeout=0.3)[:1]:
                inlet = pylsl.StreamInlet(info, recover=False)
                with contextlib.suppress(LostError, LslTimeoutError):
                    while not self._stopping.is_set():
                        sample, _ = inlet.pull_sample(0.2)
                        if sample and sample[0] in _CLASS_OF_CODE:
                            self._model.participant.imagine(_CLASS_OF_CODE[sample[0]])
