"""MOABB's preprocessing, for comparing with papers. It looks ahead, so it can never run live."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bci_online.decoders.learning import learning_parts
from bci_online.eeg.chain import Cut
from bci_online.eeg.features import Features, window_samples
from bci_online.eeg.inputs import Samples
from bci_online.files.base import Recording
from bci_online.session.settings import Settings


def zero_phase_cuts(
    recording: Recording,
    settings: Settings,
    features: Features,
    cuts: list[Cut],
    labels: Sequence[str],
) -> list[Cut]:
    """Cut the same trials again, from the whole run filtered forwards and backwards."""
    from mne.filter import filter_data

    if not (channels := next((cut.epoch.channels for cut in cuts if cut.epoch), ())):
        return cuts
    header, columns = recording.eeg(settings), list(map(labels.index, channels))
    inputs = recording.inputs(settings)
    values = np.concatenate([one.values[:, columns] for one in inputs if isinstance(one, Samples)])
    signal, rate = np.nan_to_num(values * header.microvolts[columns]).T, header.rate
    how = {"method": "iir", "verbose": "error"}
    filtered = np.array([filter_data(signal, rate, *band, **how) for band in features.filters])
    # MOABB hands a decoder one band, so that also stands for those that labels teach in.
    narrow = learning_parts(features)
    order = [0 if segment in narrow else n for n, segment in enumerate(features.segments)]
    start, end = features.window
    # MNE includes the last sample.
    features = Features.model_validate(features.model_dump() | {"window": (start, end + 1 / rate)})
    first, stop = window_samples(features.span, rate)

    def again(cut: Cut) -> Cut:
        if not cut.epoch:
            return cut
        epoch = features.epoch(
            filtered[..., cut.sample + first : cut.sample + stop], rate, channels
        )
        epoch = replace(epoch, scatter=epoch.scatter[order], lengths=epoch.lengths[order])
        return replace(cut, epoch=epoch)

    return list(map(again, cuts))
