"""Sessions from Python. Keyword arguments are the settings of a study file."""

import atexit
import contextlib
import queue
import threading
import warnings
from collections.abc import Generator
from pathlib import Path
from typing import Any

from bci_online.errors import UserError
from bci_online.files.study import given_settings, load_settings
from bci_online.runtime.replay import ReplayPlan
from bci_online.runtime.serve import Host
from bci_online.session.events import Calibrated, Cued, Feedback, Notice, PublicEvent, Trial
from bci_online.session.messages import Connect, Quit
from bci_online.session.scores import Score, score
from bci_online.threads import one_thread

__all__ = [
    "Calibrated",
    "Cued",
    "Feedback",
    "Notice",
    "Score",
    "Trial",
    "UserError",
    "decode_stream",
    "replay",
    "score",
]


def decode_stream(
    config: Path | None = None, **settings: Any
) -> Generator[PublicEvent, None, None]:
    """Run and record a live session as ``run --headless`` does, and yield its events.

    The session has threads of its own, so a slow loop over the events loses nothing. Leaving the
    loop ends the session in good order. Without ``markers``, your program must show the built-in
    cues: it gets each as a `Cued`.

    Parameters
    ----------
    config : Path, optional
        A study file.
    **settings
        Keys of a study file, which override it.

    Yields
    ------
    Cued, Trial, Calibrated, Feedback or Notice
    """
    session = load_settings(config, settings)
    events: queue.SimpleQueue[Any] = queue.SimpleQueue()
    host = Host(None, session, unattended=True, watch=events.put)
    failures: list[Exception] = []

    def run() -> None:
        try:
            host.run(Connect(session))
        except Exception as error:
            failures.append(error)

    def stop() -> None:
        host.post(Quit())
        thread.join()

    # A script that ends with this generator still open must neither hang nor lose the session.
    thread = threading.Thread(target=run, name="session", daemon=True)
    thread.start()
    atexit.register(stop)
    try:
        while thread.is_alive() or not events.empty():
            with contextlib.suppress(queue.Empty):
                # The time-out lets Ctrl-C through on Windows.
                if isinstance(event := events.get(timeout=0.2), PublicEvent):
                    yield event
    finally:
        atexit.unregister(stop)
        stop()
    if failures:
        raise failures[0]


def replay(*files: Path | str, config: Path | None = None, **settings: Any) -> list[Trial]:
    """Decode recordings as the consecutive runs of one session. Nothing is written.

    Parameters
    ----------
    *files : Path or str
        Recordings, or sessions' folders.
    config : Path, optional
        A study file.
    **settings
        Keys of a study file, which override it.

    Returns
    -------
    list of Trial
        One per cue.
    """
    plan = ReplayPlan(files, given_settings(config, settings))
    plan.check()
    for text in plan.warnings:
        warnings.warn(text, stacklevel=2)
    engine = plan.engine()
    with one_thread():
        for item in plan.inputs():
            engine.feed(item)
    return list(engine.status().trials)
