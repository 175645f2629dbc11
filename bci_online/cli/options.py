"""The flags that several commands share. Each is None unless the user gives it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from bci_online.files.caps import cap_names

Decorator = Callable[[Any], Any]
PATH = click.Path(path_type=Path)


def together(*options: Decorator) -> Decorator:
    """Return one decorator that adds these options, in this order."""

    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def switch(name: str, description: str) -> Decorator:
    """Return an option that turns a setting on or, as ``--no-...``, off."""
    return click.option(f"--{name}/--no-{name}", default=None, help=description)


config = click.option(
    "--config",
    type=PATH,
    multiple=True,
    metavar="FILE",
    help="A study or cap file. Later ones override earlier ones, and flags override all.",
)
events = click.option(
    "--events",
    metavar="left=T1,right=T2",
    help="Each class's marker. Usual spellings (left, left_hand, 769) need no flag.",
)
labels = together(
    click.option(
        "--labels",
        metavar="C3,C4,...",
        help="Names for the first channels, in order, where they have none or wrong ones.",
    ),
    click.option(
        "--cap", metavar="NAME", help=f"Or take them from a cap file, or {', '.join(cap_names())}."
    ),
)
board = click.option(
    "--board", metavar="NAME", help="The amplifier of a BrainFlow or Unicorn table, such as cyton."
)
amplifier = together(
    click.option(
        "--board",
        metavar="NAME",
        help="Read an amplifier directly. `bci-online boards` lists them.",
    ),
    click.option("--port", help="Its serial port, Bluetooth address or serial number."),
)
channels = click.option(
    "--channels",
    metavar="C3,C4,...",
    help="Use only these, or 'all'.  [default: the cap's share of the 21 FC, C and CP sites]",
)
drop = click.option("--drop", metavar="C3,...", help="Electrodes to leave out.")
stream = click.option("--stream", metavar="NAME", help="The EEG stream.  [default: the only one]")
headless = click.option(
    "--headless", is_flag=True, help="No window: show progress in the terminal."
)
learning = together(
    switch("learn", "Refit on the person's finished trials. Each is decided before it teaches."),
    click.option("--learn-every", type=int, metavar="N", help="Test trials.  [default: 20]"),
)
epochs = together(
    click.option("--band", metavar="LOW,HIGH", help="In Hz, for a new decoder.  [default: 8,30]"),
    click.option(
        "--window",
        metavar="START,END",
        help="Seconds after the cue, likewise.  [default: 0.25,2.25; to 3.25 if it is windowed]",
    ),
)
decoding = together(
    config,
    click.option(
        "--model",
        metavar="MODEL",
        help="A model or calibration file, starter, starter-sp-mdm, starter-spd-mani-net, "
        "last (the participant's latest) or none.  "
        "[default: starter]",
    ),
    click.option(
        "--calibration",
        type=click.Choice(["unlabeled", "labeled", "none"]),
        help="[default: unlabeled; none if the model is a saved calibration]",
    ),
    click.option(
        "--calibration-trials",
        type=int,
        metavar="N",
        help="The first N trials calibrate, and are never scored.  [default: 12]",
    ),
    channels,
    drop,
    click.option(
        "--classes",
        metavar="left,right,...",
        help="Such as right,rest: of the model's own, or any with --model none.",
    ),
    switch("adaptive", "Keep recentering on the test trials. The results say so."),
    learning,
    click.option(
        "--decoder",
        metavar="NAME",
        help="With --model none: what to train on the labeled slice, such as csp-lda or "
        "FILE.py:NAME. With a pipeline's model: the file that it needs.",
    ),
    epochs,
    switch("self-paced", "After the calibration, select commands without cues."),
    switch("prompts", "With --self-paced: prompt intentions between rests, to score them."),
    click.option("--task", type=click.Choice(["cues", "targets"]), help="[default: cues]"),
    click.option("--group", metavar="NAME", help="The study's arm, for the results."),
    switch("sham", "Give feedback that doesn't come from this person's EEG."),
    click.option(
        "--allocation", metavar="FILE", help="Each ID's group and sham, which no screen then shows."
    ),
    click.option(
        "--send",
        metavar="URL",
        multiple=True,
        help="Drive a device: udp://HOST:PORT, osc://HOST:PORT or serial://PORT?baud=N.",
    ),
    click.option("--participant", metavar="ID", help="Names the folders that results go into."),
    switch("borrow-calibration", "Allow another participant's calibration. The results say so."),
    click.option(
        "--out",
        metavar="DIR",
        help="The exact output folder.  [default: recordings/sub-ID/ses-NNN]",
    ),
    headless,
)
publish = switch("publish", "Send decisions over LSL, where anyone on the network can read them.")
