"""The live peer: what a user would write on mne-lsl and pyRiemann. `latency.py` runs it.

It neither records nor predicts sliding windows. Its prototypes are random, which costs the same.
"""

import time

import numpy as np
from mne_lsl.lsl import StreamInfo, StreamInlet, StreamOutlet, resolve_streams
from mne_lsl.stream import StreamLSL
from pyriemann.datasets import make_matrices
from pyriemann.estimation import Covariances
from pyriemann.geometry.distance import distance_riemann
from pyriemann.preprocessing import Whitening

CHANNELS = [row + place for row in ("FC", "C", "CP") for place in "531z246"]

outlet = StreamOutlet(StreamInfo("bci-online-decisions", "Decisions", 1, 0, "string", "peer"))
stream = StreamLSL(bufsize=4, name="amplifier").connect(acquisition_delay=0.001, timeout=30)
stream.pick([name for name in CHANNELS if name in stream.ch_names]).filter(8, 30)
markers = StreamInlet(resolve_streams(timeout=30, name="cues")[0])
markers.open_stream()
rate = stream.info["sfreq"]
prototypes = make_matrices(32, len(stream.ch_names), "spd", rs=0).reshape(
    2, 16, -1, len(stream.ch_names)
)
covariances, whitening, cues, calibration = Covariances(), Whitening(metric="riemann"), [], []

while True:
    time.sleep(0.001)
    cues += markers.pull_chunk()[1].tolist()
    if not (cues and stream.n_new_samples):
        continue
    data, stamps = stream.get_data(2.5)
    last = cues[0] + 2.25 - 1.5 / rate
    if stamps[-1] < last:
        continue
    del cues[0]
    stop = np.searchsorted(stamps, last) + 1
    matrix = covariances.transform(data[None, :, max(0, stop - round(2 * rate)) : stop])
    if len(calibration) < 12:
        calibration.append(matrix[0])
        if len(calibration) == 12:
            whitening.fit(np.array(calibration))
        continue
    (recentered,) = whitening.transform(matrix)
    distances = [np.mean([distance_riemann(recentered, one) for one in own]) for own in prototypes]
    outlet.push_sample([("left", "right")[np.argmin(distances)]], float(stamps[stop - 1]))
