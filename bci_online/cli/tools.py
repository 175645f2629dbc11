"""The commands that list, describe and send streams and files."""

import contextlib
import time
from pathlib import Path
from typing import Any

import click

from bci_online.cli import options
from bci_online.runtime.terminal import say
from bci_online.simulation.faults import FAULTS
from bci_online.threads import one_thread


@click.command()
@click.option("--wait", default=2.0, type=click.FloatRange(0, 60), help="Seconds to look for.")
def streams(wait: float) -> None:
    """List the LSL streams in sight."""
    import pylsl

    from bci_online.devices.discovery import described

    found = described(pylsl.resolve_streams(wait))
    for header, _ in found:
        say(f"{header} on {header.host}")
    if not found:
        say("No streams. Start the amplifier's LSL connector, and check the firewall.")


@click.command()
def boards() -> None:
    """List the amplifiers that --board reads directly, and the serial ports."""
    from bci_online.devices.boards import board_names, serial_ports
    from bci_online.files.board_layout import known_boards

    known = known_boards()
    for board in (known[name] for name in board_names()):
        say(f"{board.name}: {len(board.eeg)} channels, {board.rate:g} Hz")
    say(f"Serial ports: {', '.join(serial_ports()) or 'none'}")


@click.command()
@click.argument("file", type=options.PATH)
@options.config
@options.labels
@options.events
@options.stream
@options.board
@click.option("--markers", metavar="NAME", help="The cues' stream or channel, if several match.")
def inspect(file: Path, config: tuple[Path, ...], **flags: Any) -> None:
    """Describe a recording or a model, and what replay would need to be told."""
    from bci_online.files.study import given_settings
    from bci_online.runtime.inspection import describe

    for line in describe(file, given_settings(config, flags)):
        say(line)


@click.command()
@click.argument("file", type=options.PATH)
@click.option(
    "--stream", "--name", "name", default="bci-online-play", help="The EEG outlet's name."
)
@click.option("--markers", metavar="NAME", help="The markers' outlet.  [default: NAME-markers]")
@options.board
def play(file: Path, name: str, markers: str | None, board: str | None) -> None:
    """Send a recording over LSL once, as if it were an amplifier.

    It starts when someone listens. Anyone on the network can.
    """
    from bci_online.files.recording import open_recording
    from bci_online.simulation.player import Player

    markers = markers or f"{name}-markers"
    player = Player(open_recording(file, board), name, markers)
    say(f"Waiting for a listener: bci-online run --stream {name} --markers {markers}")
    player.play(lambda: say(f"Playing {file}"))
    say("Done.")


@click.command(epilog="\b\nFaults:\n" + "\n".join(f"  {k:18} {v}" for k, v in FAULTS.items()))
@click.option("--stream", "--name", "name", default="Simulated participant", help="Its name.")
@click.option("--rate", default=250.0, type=click.FloatRange(120), help="In Hz.  [default: 250]")
@click.option("--n-channels", default=32, type=click.IntRange(2), help="[default: 32]")
@click.option(
    "--cue-every",
    type=click.FloatRange(1),
    metavar="SECONDS",
    help="Send cues on NAME-markers. Otherwise it follows those of `run --publish`.",
)
@click.option(
    "--markers",
    default="bci-online-markers",
    metavar="NAME",
    help="Follow another program's cues, on this stream.",
)
@options.events
@click.option("--classes", default="left,right", help="Of left, right, feet and tongue.")
@click.option("--fault", "faults", multiple=True, metavar="FAULT", help="May be given repeatedly.")
@click.option("--fault-every", default=20.0, type=click.FloatRange(1), help="Seconds apart.")
@click.option("--seed", default=0, type=click.IntRange(0), help="Another seed is another person.")
def simulate(classes: str, events: str | None, **settings: Any) -> None:
    """Send a simulated participant's EEG over LSL until Ctrl-C, to rehearse with."""
    from bci_online.files.study import load_settings
    from bci_online.simulation.simulator import SimulatedAmplifier

    settings["events"] = load_settings((), {"events": events}).events
    with one_thread(), SimulatedAmplifier(classes=classes.split(","), **settings) as amp:
        say(f"Sending {amp.name!r}. Ctrl-C stops it.")
        with contextlib.suppress(KeyboardInterrupt):
            while True:
                time.sleep(1)
