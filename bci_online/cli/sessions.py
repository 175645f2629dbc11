"""The commands that run a session."""

import contextlib
import multiprocessing
import signal
import threading
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bci_online.cli import options
from bci_online.devices.confine import confine_to_this_machine
from bci_online.errors import UserError
from bci_online.files.data_folder import enter_remembered_folder
from bci_online.runtime.signals import on_stop_signals
from bci_online.runtime.windows import WindowProcess, has_display
from bci_online.threads import one_thread

if TYPE_CHECKING:
    from bci_online.runtime.results import Results

_DEMO = {
    "participant": "simulated",
    "calibration_trials": 6,
    "timing": {
        "baseline": 2,
        "cross": 0.75,
        "beep": 0,
        "feedback": 1.25,
        "rest": (0.4, 0.6),
        "trials_per_class": 4,
    },
}
_SELF_PACED_DEMO = {  # its calibration must hold some rest
    "calibration_trials": 8,
    "timing": {"baseline": 15, "cross": 2, "rest": (1.5, 1.5)},
}


@click.command()
@options.decoding
@options.publish
def demo(config: tuple[Path, ...], headless: bool, **flags: Any) -> None:
    """Run a one-minute session with a simulated participant.

    Its EEG travels over real LSL, which is confined to this machine.
    """

    confine_to_this_machine()
    import pylsl  # noqa: F401  # without liblsl, fail here and not in each process

    with _simulated_participant(), _windows(headless) as windows:
        from bci_online.files.study import given_settings, merged

        # The participant hears the cues through the published markers.
        fixed = {
            "publish": True,
            "stream": None,
            "markers": None,
            "labels": (),
            **dict.fromkeys(("cap", "board", "port")),
            "send": flags["send"],
        }
        given = given_settings(config, flags)
        brisk = merged(_DEMO, _SELF_PACED_DEMO) if given.get("self_paced") else _DEMO
        _run_live(windows, (), merged(brisk, given) | fixed, unattended=True)


@click.command()
@options.stream
@options.amplifier
@click.option(
    "--markers",
    metavar="NAME",
    help="Take the cues from this stream, its channel NAME:2, or a trigger channel.",
)
@options.events
@options.labels
@options.decoding
@options.publish
@click.option("--duration", type=float, metavar="SECONDS", help="End the session after this long.")
def run(config: tuple[Path, ...], headless: bool, **flags: Any) -> None:
    """Run a live session with an amplifier. Ctrl-C ends it in good order."""
    with _windows(headless) as windows:
        _run_live(windows, config, flags, unattended=False)


@click.command()
@click.argument("files", nargs=-1, required=True, type=options.PATH)
@options.stream
@options.board
@click.option("--markers", metavar="NAME", help="The cues' stream, if several match.")
@options.events
@options.labels
@options.decoding
def replay(files: tuple[Path, ...], config: tuple[Path, ...], headless: bool, **flags: Any) -> None:
    """Replay recordings as the consecutive runs of one session.

    A session's own eeg.xdf needs no flag to repeat that session.
    """
    with _windows(headless or bool(flags["send"])) as windows:
        from bci_online.files.study import given_settings, load_settings

        changes = given_settings(config, flags) | {"send": flags["send"]}  # never a study file's
        if windows:
            from bci_online.runtime.serve import serve
            from bci_online.session.messages import Replay

            serve(windows, load_settings((), changes), Replay(files, changes))
            return

    from bci_online.runtime.printer import print_event
    from bci_online.runtime.replay import ReplayPlan

    plan, interrupted = ReplayPlan(files, changes), threading.Event()
    with on_stop_signals(interrupted.set), one_thread():
        if plan.settings.send:
            from bci_online.runtime.sending import send_replay

            results = send_replay(plan, print_event, interrupted.is_set)
        else:
            results = plan.run(print_event, interrupted.is_set)
    print_event(results)
    _conclude(results)


def open_window() -> None:
    """Open the operator's window at its first step."""

    if not has_display():
        raise UserError(
            "There is no display to open the window on. Use `bci-online run --headless`, "
            "or see `bci-online --help`."
        )
    enter_remembered_folder()  # first, so that the windows' process starts there too
    with _windows(headless=False) as windows:
        from bci_online.runtime.serve import serve
        from bci_online.session.settings import Settings

        serve(windows, Settings())


def _run_live(
    windows: WindowProcess | None, config: tuple[Path, ...], flags: dict[str, Any], unattended: bool
) -> None:
    from bci_online.files.study import load_settings
    from bci_online.runtime.serve import serve
    from bci_online.session.messages import Connect

    settings = load_settings(config, flags)
    _conclude(serve(windows, settings, Connect(settings), unattended=unattended))


def _conclude(results: "Results | None") -> None:
    """End with an error if the session could not do what it was for."""
    if results and (problem := results.problem()):
        raise UserError(problem)


@contextlib.contextmanager
def _windows(headless: bool) -> Iterator[WindowProcess | None]:
    """Start the windows' process first, so that it loads while this one does."""

    if headless or not has_display():
        if not headless:
            click.echo("There is no display, so this runs in the terminal.")
        yield None
    else:
        with contextlib.closing(WindowProcess(_show_windows)) as windows:
            yield windows


def _show_windows(connection: Connection) -> None:
    from bci_online.gui.app import main

    main(connection)


@contextlib.contextmanager
def _simulated_participant() -> Iterator[None]:
    process = multiprocessing.get_context("spawn").Process(target=_simulate, daemon=True)
    process.start()
    try:
        yield
    finally:
        process.kill()


def _simulate() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the host's to act on
    from bci_online.simulation.simulator import SimulatedAmplifier

    with one_thread(), SimulatedAmplifier():
        if parent := multiprocessing.parent_process():
            parent.join()
