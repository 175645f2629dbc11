"""What every source of a live session's inputs has: a header, a link and a thread."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Literal

from bci_online.eeg.header import StreamHeader
from bci_online.files.recorder import Recorder
from bci_online.session.events import Notice


class InputSource(ABC):
    """Something connected, which from `start` to `stop` puts inputs into the recorder."""

    header: StreamHeader

    def __init__(self, thread_name: str) -> None:
        self.link: Literal["ok", "stalled", "lost"] = "ok"
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name=thread_name, daemon=True)

    def start(self, recorder: Recorder, notify: Callable[[Notice], None]) -> None:
        """Hand everything that arrives from now on to the recorder."""
        self._recorder, self._notify = recorder, notify
        self._thread.start()

    def stop(self) -> None:
        """Take what has arrived, and disconnect. It may never have been started."""
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()

    @abstractmethod
    def _run(self) -> None:
        """Record until ``_stopping`` is set. The EEG's first input is `Opened`."""
