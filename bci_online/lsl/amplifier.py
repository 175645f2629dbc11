"""What the simulated amplifier says and sends, faults included. It has no thread or outlet."""

import time
from collections.abc import Collection

import numpy as np
import pylsl

from bci_online.eeg.header import SIMULATED_SOURCE
from bci_online.eeg.inputs import Samples
from bci_online.eeg.markers import CUE_CODES
from bci_online.lsl.participant import SimulatedParticipant, cap_labels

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
        if "odd-markers" not in self.faults:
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
