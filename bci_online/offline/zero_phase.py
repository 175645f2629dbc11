"""MOABB's preprocessing, for comparing with papers. It looks ahead, so it can never run live."""

from dataclasses import replace

import numpy as np

from bci_online.eeg.chain import Cut
from bci_online.eeg.channels import resolve_labels
from bci_online.eeg.epoch import window_samples
from bci_online.eeg.features import Features
from bci_online.eeg.inputs import Samples
from bci_online.files.base import Recording
from bci_online.session.settings import Settings


def zero_phase_cuts(
    recording: Recording, settings: Settings, features: Features, cuts: list[Cut]
) -> list[Cut]:
    """Cut the same trials again, from the whole run filtered forwards and backwards."""
    from mne.filter import filter_data

    epochs = [cut.epoch for cut in cuts if cut.epoch]
    if not epochs:
        return cuts
    header = recording.eeg(settings)
    given = settings.labels or (recording.settings or settings).labels
    labels = resolve_labels(header.labels, given)
    columns = [labels.index(name) for name in epochs[0].channels]
    chunks = [item for item in recording.inputs(settings) if isinstance(item, Samples)]
    times = np.concatenate([chunk.stamps for chunk in chunks])
    values = np.concatenate([chunk.values[:, columns] for chunk in chunks]).astype(float)
    signal = np.nan_to_num(values * [header.channels[column].microvolts for column in columns]).T
    signal = filter_data(signal, header.rate, *features.bands[0], method="iir", verbose="error")
    first, last = window_samples(features.window, header.rate)

    def again(cut: Cut) -> Cut:
        if cut.epoch is None:
            return cut
        cue = int(np.searchsorted(times, times[0] + cut.onset_s - 0.5 / header.rate))
        data = signal[None, :, cue + first : cue + last + 1]  # MNE includes the last sample
        return replace(cut, epoch=replace(cut.epoch, data=data))

    return [again(cut) for cut in cuts]
