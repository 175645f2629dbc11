"""The people, sessions and recordings of one of MOABB's data sets."""

from collections.abc import Sequence
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

from bci_online.eeg.markers import usual_class
from bci_online.errors import UserError, require_extra
from bci_online.offline.folders import Catalogue, Runs
from bci_online.runtime.terminal import say

_MIXED_TASKS = ("PhysionetMI",)  # their classes come from different runs, in unequal numbers
_LONGEST_OVERRUN_S = 0.5


def moabb_catalogue(
    name: str, arguments: dict[str, Any], named: Sequence[str], window_end: float
) -> Catalogue:
    """Describe a data set. A person's files are downloaded when their runs are first opened."""
    require_extra("moabb", "offline", f"moabb:{name}")
    from moabb.datasets.fake import FakeDataset
    from moabb.datasets.utils import dataset_list

    known = {kind.__name__: kind for kind in (*dataset_list, FakeDataset)}
    if name not in known:
        nearest = get_close_matches(name, known, n=1, cutoff=0)[0]
        raise UserError(f"MOABB has no data set {name!r}. Did you mean moabb:{nearest}?")
    try:
        dataset = known[name](**({"seed": 0} if name == "FakeDataset" else {}) | arguments)
    except (TypeError, ValueError) as error:
        raise UserError(f"moabb:{name} refuses [offline.dataset]: {error}") from None
    if dataset.paradigm != "imagery":
        raise UserError(
            f"moabb:{name} is a {dataset.paradigm} data set. "
            "Choose one of motor imagery, such as moabb:BNCI2014_001."
        )
    classes = tuple(dict.fromkeys(map(usual_class, dataset.event_id)))
    if name in _MIXED_TASKS and not named:
        raise UserError(
            f"moabb:{name} has the unbalanced classes {', '.join(classes)}, from different tasks. "
            "Choose some, such as --classes left,right."
        )
    _check_window(name, dataset.interval[1] - dataset.interval[0], window_end)
    return Catalogue(
        {str(subject): partial(_moabb_runs, dataset, subject) for subject in dataset.subject_list},
        classes,
        f"MOABB data set {name}" + (f", doi:{dataset.doi}" if dataset.doi else ""),
        downloads=True,
    )


def _check_window(name: str, imagery_s: float, window_end: float) -> None:
    overrun = round(window_end - imagery_s, 6)
    text = (
        f"The window ends {window_end:g} s after the cue, which is {overrun:g} s past the imagery "
        f"of moabb:{name}. Give a --window that ends by {imagery_s:g}."
    )
    if overrun >= _LONGEST_OVERRUN_S:
        raise UserError(text)
    if overrun > 0:
        say(text, "yellow")


def _moabb_runs(dataset: Any, subject: int) -> Runs:
    import mne

    from bci_online.files.raw import RawRecording

    try:
        with mne.use_log_level("error"):
            sessions = dataset.get_data([subject])[subject]
    except Exception as error:  # the downloaders raise many kinds
        if not getattr(dataset, "accept", True):
            raise UserError(
                f"{dataset.code} is downloaded only once you accept its licence, which MOABB's "
                "page on it names. If you do, give --config a study file with the two lines "
                "[offline.dataset] and accept = true."
            ) from None
        raise UserError(
            f"MOABB could not load subject {subject} of {dataset.code} ({error!s:.200}). "
            "The first use needs the internet; --exclude leaves a person out."
        ) from None
    for session, runs in sessions.items():
        for run, raw in runs.items():
            # MOABB has put its annotations at the cues, dataset.interval[0] after the triggers.
            eeg = raw.pick("eeg", verbose="error")
            yield session, partial(RawRecording, eeg, Path(f"{subject}-{session}-{run}"))
