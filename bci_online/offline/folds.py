"""Who is trained on and what is scored, under each protocol and mode."""

import numpy as np
import pandas as pd
from moabb.evaluations import CrossSubjectMode, CrossSubjectSplitter

from bci_online.errors import UserError
from bci_online.host.terminal import say
from bci_online.offline.data import Data, Session
from bci_online.offline.scoring import Fold, Target


def make_folds(data: Data, protocol: str, modes: tuple[str, ...]) -> list[Fold]:
    """Return one fold for each training that the protocol calls for."""
    people = data.people
    if protocol == "cross-subject":
        if len(people) < 2:
            raise UserError(
                "Leaving one person out needs two people or more, each in a subfolder of DATA. "
                "For one person, use --protocol cross-session."
            )
        training = scored = people
    else:
        people = {name: _two_or_more(sessions) for name, sessions in people.items()}
        training = {name: sessions[:1] for name, sessions in people.items()}
        scored = {name: sessions[1:] for name, sessions in people.items()}
        if halved := [name for name, sessions in data.people.items() if len(sessions) == 1]:
            say(
                "With one session, its first half trains and its second is scored: "
                f"{', '.join(halved)}."
            )
    persons = data.persons(training)
    targets = _targets([s for sessions in people.values() for s in sessions], modes)

    def fold(name: str, sources: list[str], subjects: list[str]) -> Fold:
        chosen = {source: persons[source] for source in sources if source in persons}
        data.check_classes(list(chosen.values()))
        own = [t for t in targets if any(t.session in scored[subject] for subject in subjects)]
        return Fold(name, chosen, own)

    if protocol == "pooled":
        return [fold("pooled", list(people), list(people))]
    within = protocol == "cross-session"
    return [fold(name, [p for p in people if (p == name) == within], [name]) for name in people]


def _two_or_more(sessions: list[Session]) -> list[Session]:
    if len(sessions) > 1:
        return sessions
    (only,) = sessions
    half = len(only.labels) // 2
    return [
        only.part(f"{only.name}, first half", slice(half)),
        only.part(f"{only.name}, second half", slice(half, None)),
    ]


def _targets(sessions: list[Session], modes: tuple[str, ...]) -> list[Target]:
    """Have MOABB split each session into its calibration slice and its scored trials."""
    owners = np.repeat(np.arange(len(sessions)), [len(session.labels) for session in sessions])
    # Each session is a subject to the splitter, since live each gets a calibration of its own.
    metadata = pd.DataFrame({"subject": owners, "session": 0})
    targets = []
    for mode in map(CrossSubjectMode, modes):
        splitter = CrossSubjectSplitter(
            calibration_size=mode.calibration_size, calibration_labeled=mode.calibration_labeled
        )
        for _, *slices, test in splitter.split(owners, metadata):
            owner = owners[test[0]]
            start = np.searchsorted(owners, owner)
            calibration = slices[0] - start if slices else None
            targets.append(
                Target(
                    sessions[owner], mode.value, calibration, mode.calibration_labeled, test - start
                )
            )
    return targets
