import multiprocessing
import subprocess
import sys
import threading
import uuid

import psutil
import pytest
from support import wait_until

from bci_online.runtime.serve import serve
from bci_online.session.messages import Painted, Quit, Scene, View
from bci_online.session.settings import Settings


@pytest.fixture
def name():
    return f"amplifier-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def start():
    """Start the program as a user would. Whatever is left of it is killed afterwards."""
    started = []

    def run(*args):
        command = [sys.executable, "-m", "bci_online", *map(str, args)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        started.append(psutil.Popen(command, **pipes, encoding="utf-8"))
        return started[-1]

    yield run
    for process in started:
        if process.poll() is None:
            for one in (*process.children(recursive=True), process):
                one.kill()
            process.wait()
        process.stdout.close()


class Operator:
    """Stands at the windows' end of a real host's connection."""

    def __init__(self, first):
        self.connection, theirs = multiprocessing.Pipe()
        self.view, self.scenes, self.paints = View(Settings()), [], True
        self._sending = threading.Lock()
        self._host = threading.Thread(target=serve, args=(theirs, Settings(), first))
        self._host.start()
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, message):
        with self._sending:
            self.connection.send(message)

    def until(self, condition, timeout=90):
        return wait_until(lambda: condition(view := self.view) and view, timeout)

    def said(self, words):
        return self.until(lambda view: any(words in notice.text for notice in view.notices))

    def quit(self):
        if self._host.is_alive():
            self.send(Quit())
        self._host.join()

    def _listen(self):
        import pylsl

        while self._host.is_alive():
            try:
                message = self.connection.recv()
            except (EOFError, OSError):
                return
            if isinstance(message, View):
                self.view = message
            elif isinstance(message, Scene):
                self.scenes.append(message)
                if self.paints and message.kind == "cue":
                    self.send(Painted(message.number, pylsl.local_clock()))


@pytest.fixture
def operate():
    operators = []
    yield lambda first=None: operators.append(Operator(first)) or operators[-1]
    for operator in operators:
        operator.quit()
