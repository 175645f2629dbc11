import html
import re
from dataclasses import replace
from pathlib import Path

import pytest
from support import simulate

from bci_online.eeg.header import SIMULATED_SOURCE, StreamHeader
from bci_online.eeg.inputs import Opened
from bci_online.files.folder import RECORDING, claim_folder
from bci_online.files.recorder import Recorder
from bci_online.host.results import Results
from bci_online.host.source import SourceModel, resolved
from bci_online.session.engine import Engine
from bci_online.session.settings import Settings


@pytest.fixture(scope="session")
def take():
    """24 trials on a cap with frontal sites."""
    return simulate(24, n_channels=26, rate=125.0)


@pytest.fixture(scope="session")
def small_take():
    return simulate(12, rate=125.0, seed=1)


@pytest.fixture(scope="session")
def record():
    """Leave the folder of a live session that received a take, or these inputs, without LSL."""

    def record(inputs, simulated=False, **changes):
        inputs = inputs if isinstance(inputs, list) else inputs.inputs()
        settings = Settings(**{"calibration_trials": 6, "markers": "cues", **changes})
        source = SourceModel.open(settings)
        settings = resolved(settings, source.model)
        engine, folder = Engine(settings, source.model), claim_folder(settings)
        engine.sliding = settings.self_paced
        results = Results(folder, engine, source, id, kind="live", simulated=simulated)
        recorder = Recorder(folder / RECORDING, settings, engine.classes, source.sha256, id, 0.0)
        recorder.open_markers(StreamHeader("cues", "Markers", 0, ()))
        for item in inputs:
            if isinstance(item, Opened) and not simulated:
                xml = item.header.xml.replace(SIMULATED_SOURCE, "real")
                item = replace(item, header=StreamHeader.from_xml(xml))
            recorder.put(item)
            for event in engine.feed(item):
                results.take(event)
        for event in engine.finish():
            results.take(event)
        recorder.close()
        results.close(complete=True)
        return folder

    return record


@pytest.fixture(scope="session")
def report(cli):
    """Make a folder's report, and return the text that it shows."""

    def report(folder):
        result = cli("report", folder)
        assert result.exit_code == 0, result.output
        page = Path(folder, "report.html").read_text(encoding="utf-8")
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page.split("<body>")[1])).split())

    return report
