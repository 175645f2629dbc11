"""The simulated amplifier: what it says and sends, faults included, and its outlet."""

import math
import queue
import threading
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import cycle
from typing import Self

import numpy as np
import pylsl

from bci_online.devices.lsl_outlets import MARKERS
from bci_online.devices.marker_watch import watch_markers
from bci_online.eeg.header import SIMULATED_SOURCE, check_limits
from bci_online.eeg.inputs import Samples
from bci_online.eeg.markers import (
    CUE_CODES,
    REST,
    TRIAL_END,
    CueChannel,
    CueMatcher,
    marker_channel,
    marker_key,
)
from bci_online.errors import UserError
from bci_online.simulation.faults import EPISODES, FAULTS
from bci_online.simulation.participant import SimulatedParticipant, cap_labels

_EPISODE_S = 0.5
_ENCODINGS = {  # the declared unit, the microvolts in a sample of 1, and the sample format
    "volts": ("V", 1e6, "float32"),
    "millivolts": ("mV", 1e3, "float32"),
    "no-unit": ("", 1e6, "float32"),
    "wrong-unit": ("volts", 1.0, "float32"),
    "int16": ("\N{MICRO SIGN}V", 0.1, "int16"),
    "int32": ("uV", 0.02235, "int32"),
}
_EXTRA_CHANNELS = ["TRG", "Counter", "ACC_X"]
_CHUNK_S, _BURST_S = 0.02, 0.12
_STALL_S, _AWAY_S = 2.0, 1.0


class AmplifierModel:
    """Turns a simulated participant's EEG into a stream's header and chunks."""

    def __init__(
        self, rate: float, n_channels: int, faults: Collection[str], start: float, seed: int = 0
    ) -> None:
        self.faults = faults
        self.declared_rate = rate
        self.rate = rate * (
            0.55 if "wrong-rate" in faults else 1.001 if "fast-clock" in faults else 1
        )
        self.labels = cap_labels(n_channels)
        self.participant = SimulatedParticipant(self.labels, self.rate, seed)
        self._start = start
        self._clock_error = time.time() - start if "unix-time" in faults else 0.0
        self._random = np.random.default_rng(seed)
        self._offsets = self._random.uniform(4e3, 190e3, n_channels)
        self._episode = ("", 0.0)
        encodings = (_ENCODINGS[fault] for fault in faults if fault in _ENCODINGS)
        self._unit, self._step, self._format = next(encodings, ("microvolts", 1.0, "float32"))

    @property
    def now(self) -> float:
        """The true time of the next sample."""
        return self._start + self.participant.count / self.rate

    def info(self, name: str) -> pylsl.StreamInfo:
        """Return the stream's header."""
        faults, labels = self.faults, list(self.labels)
        if "odd-labels" in faults:
            styles = ("EEG {}-Ref", "{}.", " {}\n(1)")
            labels = [
                styles[n % 3].format(one.upper() if n % 2 else one) for n, one in enumerate(labels)
            ]
        if "repeated-labels" in faults:
            labels[-1] = labels[0]
        if "aux-labels" in faults:
            labels = ["AUX"] * len(labels)
        if "extra-channels" in faults:
            labels = _EXTRA_CHANNELS + labels
        source = f"{SIMULATED_SOURCE}-{name}"
        info = pylsl.StreamInfo(name, "EEG", len(labels), self.declared_rate, self._format, source)
        channels = info.desc().append_child("channels")
        for label in labels[
            : 0 if "no-labels" in faults else -1 if "few-labels" in faults else None
        ]:
            channel = channels.append_child("channel")
            channel.append_child_value("name" if "name-tag" in faults else "label", label)
            channel.append_child_value("unit", self._unit)
            channel.append_child_value("type", "EEG")
            if self._format != "float32":
                channel.append_child_value("scaling_factor", str(self._step))
        return info

    def cue(self, label: str) -> str:
        """Have the participant start imagining, and return the marker that says so."""
        self.participant.imagine(label)
        if "odd-markers" not in self.faults or label == REST:
            return label
        code = CUE_CODES[label]
        spellings = (f"S{code}", f"Stimulus/S{code}", f"{code}.000000", f" {label.upper()} ")
        return str(self._random.choice(spellings))

    def strike(self, fault: str) -> None:
        """Begin a fault that affects the next samples."""
        self._episode = (fault, self.now + _EPISODE_S)
        if fault == "clock-reset":
            self._clock_error = 1 - self.now

    def read(self, n_times: int) -> Samples:
        """Return the next chunk, which a gap may leave short or empty."""
        faults, random = self.faults, self._random
        times = self.now + np.arange(n_times) / self.rate
        values = self.participant.read(n_times)
        if "average-reference" in faults:
            values -= values.mean(axis=1, keepdims=True)
        if "dc-offset" in faults:
            values += self._offsets
        for fault, site, signal in (
            ("flat", "FC3", lambda: 0),
            ("railed", "FC4", lambda: 187_500),
            ("nan", "CP3", lambda: np.nan),
            ("mains", "CP4", lambda: 400 * np.sin(2 * np.pi * 50 * times)),
            ("noisy", "CPz", lambda: random.normal(0, 300, n_times)),
        ):
            if fault in faults and site in self.labels:
                values[:, self.labels.index(site)] = signal()

        episode, struck = self._episode[0], times < self._episode[1]
        if episode == "nan-burst":
            values[struck] = np.nan
        elif episode == "clench":
            values[struck] += random.normal(0, 100 * np.sqrt(self.rate / 250), values[struck].shape)
        values /= self._step
        if self._format != "float32":
            limits = np.iinfo(self._format)
            values = np.nan_to_num(values).round().clip(limits.min, limits.max)
        if "extra-channels" in faults:
            counter = np.round((times - self._start) * self.rate) % 256
            values = np.column_stack((0 * times, counter, random.normal(0, 1e3, n_times), values))
        stamps = times + self._clock_error
        if "bursty" in faults:
            stamps += random.uniform(0, 0.1)
        kept = ~struck if episode == "gap" else slice(None)
        return Samples(stamps[kept], values[kept].astype(self._format))


class SimulatedAmplifier:
    """Sends a simulated participant's EEG from a thread, for as long as it is entered.

    The participant follows the cues of the stream ``markers``, which ``events`` spell as in the
    settings: by default, those of any session that publishes them. With ``cue_every``, it cues
    itself instead, at that interval, on the stream ``<name>-markers``.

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
        markers: str = MARKERS,
        events: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        check_limits(name, n_channels, rate)
        if unknown := set(faults) - set(FAULTS) or set(classes) - {*CUE_CODES, REST}:
            known = FAULTS if set(faults) - set(FAULTS) else (*CUE_CODES, REST)
            raise UserError(f"Can't simulate {', '.join(unknown)}. Choose from {', '.join(known)}.")
        self._markers = markers
        self._matcher = CueMatcher((*CUE_CODES, REST), events or {})
        if self._matcher.unknown:
            unknown_classes, known = self._matcher.unknown, self._matcher.classes
            raise UserError(
                f"Can't simulate {', '.join(unknown_classes)}. Choose from {', '.join(known)}."
            )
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
        class_of = CueChannel(self._matcher, marker_channel(self._markers)[1])
        for text in watch_markers(self._markers, self._stopping):
            if (label := class_of(text)) or marker_key(text) == str(TRIAL_END):
                self._model.participant.imagine(label or "")
