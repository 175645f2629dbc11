"""The windows under load: frame rate, lost samples, sample-to-paint latency, and start-up.

    python benchmarks/windows.py [--seconds 20] [--channels 64] [--rate 1000]

It needs a display; on a server: xvfb-run -s "-screen 0 1920x1080x24" python benchmarks/windows.py

A simulated amplifier, the host and the windows each have a process, as in a lab. The cap check is
measured first. Then comes one trial with endless feedback, with every channel's trace in
the operator's window and the participant's window full screen. Sample-to-paint runs from the time
stamp of a sliding window's last sample to the end of its paint in the participant's window. It
includes the wait for the amplifier's 20 ms chunk, but not the monitor's own delay.
"""

import argparse
import contextlib
import functools
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SETTLING_S = 3


def amplify(rate, n_channels, stop):
    from bci_online.simulation.simulator import SimulatedAmplifier
    from bci_online.threads import one_thread

    with one_thread(), SimulatedAmplifier(rate=rate, n_channels=n_channels):
        stop.wait()


def measured_windows(seconds, connection):
    """Run the real windows, press Start half-way, and print what they painted."""
    import numpy as np
    from pylsl import local_clock
    from PySide6.QtCore import QEvent, QEventLoop, QObject, QTimer
    from PySide6.QtWidgets import QApplication

    from bci_online.gui import app

    application = app.new_application()
    window = (link := app.Link(connection)).window
    window.resize(application.primaryScreen().availableSize())
    window.show()
    stage = window.presenter.own

    class Paints(QObject):
        """Notes each paint of a widget once it has been flushed to the screen."""

        def __init__(self, widget, shown=lambda: None):
            super().__init__()
            self.log, self._shown = [], shown
            widget.installEventFilter(self)

        def eventFilter(self, widget, event):
            if event.type() == QEvent.Type.Paint:
                shown = self._shown()
                QTimer.singleShot(0, lambda: self.log.append((local_clock(), shown)))
            return False

    def wait(duration):
        QTimer.singleShot(round(1000 * duration), (loop := QEventLoop()).quit)
        loop.exec()

    def measure(name, page):
        wait(SETTLING_S)
        traces, bars = Paints(page.traces.plot.viewport()), Paints(stage, lambda: stage.feedback)
        started = time.process_time()
        wait(seconds)
        cpu = (time.process_time() - started) / seconds
        gaps = 1000 * np.diff([when for when, _ in traces.log])
        print(
            f"{name}: {len(traces.log) / seconds:.1f} frames a second, "
            f"longest wait {gaps.max():.0f} ms; the windows' process takes {cpu:.0%} of a core"
        )
        return {shown.time: when for when, shown in reversed(bars.log) if shown}

    while window.view.step != "cap":
        wait(0.1)
    measure("Cap check", window.cap)
    window.presenter.choice.setCurrentIndex(len(QApplication.screens()))
    window.run.traces.all_channels.setChecked(True)
    window.bar.buttons["start"].click()
    painted = measure("Feedback, both windows", window.run)
    median, p99 = np.percentile([1000 * (when - due) for due, when in painted.items()], [50, 99])
    print(f"Participant's window: {len(painted) / seconds:.1f} feedback updates a second")
    print(f"Sample to paint: median {median:.1f} ms, p99 {p99:.1f} ms", flush=True)
    link.ended.connect(application.exit)
    window.leave()
    application.exec()


def under_load(seconds, rate, n_channels):
    import numpy as np
    import pyxdf

    from bci_online.runtime.serve import serve
    from bci_online.runtime.windows import WindowProcess
    from bci_online.session.messages import Connect
    from bci_online.session.settings import Settings, Timing

    context = multiprocessing.get_context("spawn")
    context.Process(target=amplify, args=(rate, n_channels, stop := context.Event())).start()
    timing = Timing(baseline=0, cross=0, feedback=3600)
    settings = Settings(calibration="none", timing=timing, display={"feedback_from_cue": True})
    windows = WindowProcess(functools.partial(measured_windows, seconds))
    try:
        with contextlib.redirect_stdout(None):
            results = serve(windows, settings, Connect(settings))
    finally:
        windows.close()
        stop.set()
    (eeg,), _ = pyxdf.load_xdf(
        results.folder / "eeg.xdf",
        select_streams=[{"type": "EEG"}],
        synchronize_clocks=False,
        dejitter_timestamps=False,
    )
    stamps = eeg["time_stamps"]
    print(f"Samples lost: {round(np.ptp(stamps) * rate) + 1 - len(stamps)} of {len(stamps)}")


def first_window(connection):
    """Run the real windows until the first step has been painted, and print the time."""
    from bci_online.gui import app

    class Window(app.OperatorWindow):
        def paintEvent(self, event):
            if self.setup.isVisible():
                print(time.time(), flush=True)
                app.QTimer.singleShot(0, self.leave)

    app.OperatorWindow = Window
    app.main(connection)


def start_up(repeats=5):
    times = []
    for _ in range(repeats):
        started = time.time()
        output = subprocess.check_output([sys.executable, SCRIPT, "--as-command"], text=True)
        times.append(float(output.split()[0]) - started)
    print(f"First window: median {statistics.median(times):.2f} s, longest {max(times):.2f} s")


def as_command():
    """Be `bci-online` without arguments, with a window that tells when it is up."""
    from bci_online.cli import main, sessions

    sessions._show_windows = first_window
    main([])


SCRIPT = Path(__file__).resolve()

if __name__ == "__main__":
    from bci_online.devices.confine import confine_to_this_machine

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--channels", type=int, default=64)
    parser.add_argument("--rate", type=float, default=1000)
    parser.add_argument("--as-command", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    confine_to_this_machine()
    if arguments.as_command:
        as_command()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        start_up()
        print(f"{arguments.channels} channels at {arguments.rate:g} Hz", flush=True)
        under_load(arguments.seconds, arguments.rate, arguments.channels)
