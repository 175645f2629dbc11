"""How long the window's actions take, on a usual session or history and on ten times that.

    QT_QPA_PLATFORM=offscreen python benchmarks/window_actions.py

The sizes are those of `commands.py`, which times the study's tools: they are the same commands.
"""

import contextlib
import multiprocessing
import shutil
import tempfile
import threading
import time
from pathlib import Path

from PySide6.QtCore import QEventLoop
from synthetic import write_recording

from bci_online.devices.confine import confine_to_this_machine
from bci_online.gui import app
from bci_online.runtime.serve import Host
from bci_online.session.commands import Finish
from bci_online.session.messages import Leave, Playback, Replay
from bci_online.session.settings import Settings


def actions(application, scale):
    file = write_recording(Path("eeg.xdf"), 1200 * scale, 32, 250, seed=7)
    ours, hosts = multiprocessing.Pipe()
    host = Host(hosts, Settings(), unattended=False, watch=id)
    (thread := threading.Thread(target=host.run, args=(None,))).start()
    window, n_trials = (link := app.Link(ours)).window, 150 * scale
    window.resize(1366, 768)
    window.show()

    def until(message, shown):
        started = time.perf_counter()
        if message:
            ours.send(message)
        while not shown(window.view):
            application.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
        window.repaint()
        return time.perf_counter() - started

    def jump(trial):
        return until(Playback(trial=trial, paused=True), lambda view: len(view.trials) == trial - 1)

    until(None, lambda view: view.step == "setup")
    yield "Open a replay", until(Replay((file,), {"participant": "P"}), lambda view: view.position)
    yield "Jump to its last trial but one", jump(n_trials - 1)
    yield "Show the next trial", jump(n_trials)
    yield "Jump back to the middle", jump(n_trials // 2)
    yield "Show the result", until(Finish(), lambda view: view.step == "result")
    first = window.view.folder
    yield "Close the replay", until(Leave(), lambda view: view.step == "setup")
    for number in range(2, 10 * scale + 1):
        (folder := first.with_name(f"ses-{number:03}")).mkdir()
        shutil.copy(first / "summary.json", folder)
    started = time.perf_counter()
    window.setup.live.participant.setText("P")
    window.repaint()
    yield "Type an ID with 10 earlier sessions", time.perf_counter() - started
    window.leave()
    thread.join()
    link.deleteLater()


if __name__ == "__main__":
    confine_to_this_machine()
    application, seconds = app.new_application(), []
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            seconds.append(dict(actions(application, scale)))
    print(f"{'':40} {'usual':>8} {'ten times that':>14}")
    for title, usual in seconds[0].items():
        print(f"{title:40} {usual:6.2f} s {seconds[1][title]:12.2f} s")
