"""Simulate a training study of two groups, three people each and four days, and make its report.

    python examples/simulated_study.py FOLDER

Everyone begins with a weak rhythm, and only the group "training" gets a stronger one. Nothing
waits in real time: each day's EEG is written as a file, and replayed with the person's last model.
It needs 750 MB, mostly for the sessions' copies of their models.
"""

import contextlib
import sys
from pathlib import Path

import numpy as np

from bci_online.cli import main
from bci_online.devices.confine import confine_to_this_machine
from bci_online.files import xdf_format as xdf
from bci_online.runtime.replay import ReplayPlan
from bci_online.simulation.simulator import AmplifierModel

SKILL_BY_DAY = {"training": (0.1, 0.2, 0.5, 1.0), "control": (0.1, 0.1, 0.1, 0.1)}
PEOPLE_PER_GROUP = 3
RATE, N_CHANNELS = 125, 8
REST_S, IMAGERY_S = 2, 5
SETTINGS = {
    "model": "last",
    "learn": True,
    "task": "targets",
    "targets": {"timeout": IMAGERY_S},
    "feedback": {"rate": 4},  # nobody watches the cursor
}


def record_day(path, amplifier, cues):
    """Write a day's trials as LabRecorder would."""
    chunks = [
        xdf.file_header(),
        xdf.stream_header(1, amplifier.info("amplifier").as_xml()),
        xdf.stream_header(2, xdf.text_stream_xml("cues", "Markers")),
    ]

    def send(seconds):
        samples = amplifier.read(seconds * RATE)
        chunks.append(xdf.numeric_samples(1, "float32", samples.stamps, samples.values))

    send(REST_S)
    for cue in cues:
        chunks.append(xdf.text_sample(2, amplifier.now, amplifier.cue(cue)))
        send(IMAGERY_S)
        send(REST_S)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(b"".join(chunks))


def simulate_study(skill_by_day=SKILL_BY_DAY, n_trials=52, **settings):
    """Leave the sessions in recordings/, under the working folder."""
    groups = [group for group in skill_by_day for _ in range(PEOPLE_PER_GROUP)]
    for number, group in enumerate(groups, 1):
        person, random = f"P{number:02}", np.random.default_rng(number)
        amplifier = AmplifierModel(RATE, N_CHANNELS, (), start=0.0, seed=number)  # one head
        for day, skill in enumerate(skill_by_day[group], 1):
            amplifier.participant.skill = skill
            cues = [
                cue for _ in range(n_trials // 2) for cue in random.permutation(["left", "right"])
            ]
            record_day(path := Path("eeg", f"{person}-day{day}.xdf"), amplifier, map(str, cues))
            plan = ReplayPlan([path], SETTINGS | {"participant": person, "group": group} | settings)
            print(plan.run(lambda event: None, lambda: False).folder)


if __name__ == "__main__":
    if len(sys.argv) != 2 or Path(sys.argv[1]).exists():
        sys.exit("Name a new folder: python examples/simulated_study.py FOLDER")
    confine_to_this_machine()  # the simulator's header is made by LSL
    Path(sys.argv[1]).mkdir(parents=True)
    with contextlib.chdir(sys.argv[1]):
        simulate_study()
        main(["report", "recordings"])
