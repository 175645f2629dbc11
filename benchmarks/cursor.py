"""The cursor's frame rate with both windows open, and what it costs a decision.

    python benchmarks/cursor.py [--feedback hand] [--trials 10]

It needs a display; on a server: xvfb-run -s "-screen 0 1920x1080x24" python benchmarks/cursor.py

`demo --task targets` runs twice: with the operator's window and the participant's full screen, and
headless. Frames are the paints of the participant's window while the cursor is being steered.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def measured_windows(connection):
    """Run the real windows to the result, and print how the participant's was painted."""
    import numpy as np
    from PySide6.QtCore import QEvent, QObject, QTimer

    from bci_online.gui import app

    application = app.new_application()
    window = (link := app.Link(connection)).window
    window.resize(application.primaryScreen().availableSize())
    window.show()
    stage, paints = window.presenter.own, {}

    class Paints(QObject):
        def eventFilter(self, widget, event):
            if event.type() == QEvent.Type.Paint and stage.scene.kind == "feedback":
                paints.setdefault(stage.scene.number, []).append(time.perf_counter())
            return False

    stage.installEventFilter(watcher := Paints())
    timer = QTimer(watcher, interval=100)
    timer.timeout.connect(lambda: window.view.step == "result" and application.exit())
    timer.start()
    application.exec()
    gaps = 1000 * np.concatenate([np.diff(times) for times in paints.values()])
    print(
        f"Frames: {1000 / gaps.mean():.1f} a second, on a screen of "
        f"{stage.screen().refreshRate():.0f} Hz; p99 wait {np.percentile(gaps, 99):.0f} ms",
        flush=True,
    )
    link.ended.connect(application.exit)
    window.leave()
    application.exec()


def demo(study, *flags):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "study.toml").write_text(study, encoding="utf-8")
        command = ["demo", "--task", "targets", "--config", "study.toml", "--out", "out", *flags]
        script = [sys.executable, Path(__file__).resolve(), "--as-command", *command]
        output = subprocess.check_output(script, cwd=folder, text=True)
        summary = json.loads(Path(folder, "out", "summary.json").read_bytes())
    latency = summary["latency_ms"]
    if not flags and "Frames" not in output:  # the session went on in the terminal
        sys.exit("The windows did not last to the result, so nothing is measured.")
    print(
        f"{'Headless' if flags else 'Both windows'}: {summary['n_test']} decisions, "
        f"median {latency['median']:.1f} ms, longest {latency['max']:.1f} ms",
        *(line for line in output.splitlines() if line.startswith("Frames")),
        sep="\n",
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--as-command"]:
        from bci_online.cli import main, sessions

        sessions._show_windows = measured_windows
        main(sys.argv[2:])  # the demo confines LSL to this machine, and exits
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--feedback", choices=("bar", "hand"), default="bar")
    parser.add_argument("--trials", type=int, default=10, help="per class")
    arguments = parser.parse_args()
    study = (
        f"display = {{screen = 1, feedback = '{arguments.feedback}'}}\n"
        f"timing.trials_per_class = {arguments.trials}\n"
    )
    demo(study)
    demo(study, "--headless")
