"""A replay that drives a device, and so runs at the recording's own speed."""

import queue
import time
from collections.abc import Callable, Iterator

from bci_online.devices.send import Sender
from bci_online.eeg.inputs import Input, Lost, Opened, Samples
from bci_online.runtime.replay import ReplayPlan
from bci_online.runtime.results import Results
from bci_online.session.events import Notice, Output, Pulse

_CHUNK_S = 0.02


def send_replay(plan: ReplayPlan, show: Output, interrupted: Callable[[], bool]) -> Results:
    """Replay into a new folder, and send what a live session would have sent."""
    engine = plan.engine()
    notices: queue.SimpleQueue[Notice] = queue.SimpleQueue()
    engine.outputs.append(Sender(plan.settings, plan.source.classes, notices.put))
    engine.sliding = True

    def pace(inputs: Iterator[Input]) -> Iterator[Input]:
        due = pulse = time.monotonic()
        for item in inputs:
            if isinstance(item, Opened | Lost):
                engine.emit(Pulse(isinstance(item, Opened)))
                rate = item.header.rate if isinstance(item, Opened) else 1.0
            if not isinstance(item, Samples):
                yield item
                continue
            step = max(1, round(rate * _CHUNK_S))
            for chunk in (item[start : start + step] for start in range(0, len(item.stamps), step)):
                due = max(due + len(chunk.stamps) / rate, time.monotonic() - 1)
                time.sleep(max(0, due - time.monotonic()))
                if due >= pulse:
                    pulse = due + 1
                    engine.emit(Pulse(True))
                while not notices.empty():
                    engine.emit(notices.get())
                yield chunk

    return plan.run(show, interrupted, engine, pace)
