"""Messages as the window says them: with the name of the control in place of the flag."""

import re
from collections.abc import Mapping
from dataclasses import replace

from bci_online.session.messages import View
from bci_online.session.settings import Settings

_CONTROLS = {
    "allocation": "Allocation file",
    "board": "Amplifier",
    "calibration": "Calibration",
    "calibration-trials": "Calibration trials",
    "cap": "Cap",
    "classes": "Classes",
    "config": "Study file",
    "events": "Cue markers",
    "group": "Group",
    "labels": "Cap",
    "learn": "Learn",
    "markers": "Cues",
    "model": "Model",
    "out": "Data folder",
    "participant": "Participant",
    "port": "Port",
    "prompts": "Task: prompted",
    "self-paced": "Task: self-paced",
    "send": "Send to",
    "sham": "Sham feedback",
    "stream": "Amplifier",
    "task": "Task",
}
_IN_REPLAY = {
    "board": "Written by",
    "cap": "Channel names",
    "labels": "Channel names",
    "markers": "Cue stream",
    "stream": "EEG stream",
}
_COMMANDS = {
    r"^--board needs": "Reading an amplifier directly needs",
    r"`(bci-online )?train`": "“Train”",
    r"bci-online train DATA.*--out MODEL": "see “Study tools”",
    r"Run `bci-online replay`": "Use “Replay a recording”",
    r"that `run` or `replay` made": "that a session made",
    r"`bci-online streams` lists what is visible, and `bci-online demo`": "“Rehearse”",
    r" `bci-online boards` lists the boards\.": "",
    r"--cap or --labels": "--cap",
    r"\bDATA has": "The folder needs",
}
_OFFLINE_KEYS = ("exclude", "jobs", "protocol", "rest", "scheduler", "simulated", "zero_phase")
_CHOICES = "none|last|starter|labeled|unlabeled|targets|cues|cross-session|windowed-sp-mdm"
# A flag, perhaps with a choice, or with an example of what to type after it.
_FLAG = re.compile(
    rf"(?<![^\s(])--([a-z][a-z-]*[a-z])(?: ({_CHOICES})\b| \S+=MARKER| C3,C4,\.\.\.)?(?![\w/\\])"
)


def in_window(text: str, controls: Mapping[str, str] | None = None) -> str:
    """Reword a message. ``controls`` are a form's own, by flag. The rest are study-file keys."""
    known = _CONTROLS | dict(controls or {})

    def control(flag: re.Match[str]) -> str:
        name, choice = flag.groups()
        if name in known:
            return f"“{known[name]}: {choice}”" if choice else f"“{known[name]}”"
        if name.replace("-", "_") not in (*Settings.model_fields, *_OFFLINE_KEYS):
            return flag[0]  # another program's, such as pip's
        return " ".join(filter(None, (name.replace("-", "_"), choice, "(in a study file)")))

    for command, words in _COMMANDS.items():
        text = re.sub(command, words, text)
    return _FLAG.sub(control, text)


def reworded(view: View, replaying: bool) -> View:
    """Return a view with its complaints reworded. Notes and paths are left as they are."""
    controls = {} if view.step == "setup" else {"labels": "Name all channels"}
    if replaying or view.position:
        controls = _IN_REPLAY
    notices = tuple(
        one if one.level == "info" else replace(one, text=in_window(one.text, controls))
        for one in view.notices
    )
    return replace(
        view,
        error=view.error and in_window(view.error, controls),
        verdict=view.verdict and in_window(view.verdict, controls),
        notices=notices,
    )
