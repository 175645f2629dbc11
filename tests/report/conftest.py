import html
import re
from pathlib import Path

import pytest
from support import record_session, simulate


@pytest.fixture(scope="session")
def take():
    """24 trials on a cap with frontal sites."""
    return simulate(24, n_channels=26, rate=125.0)


@pytest.fixture(scope="session")
def small_take():
    return simulate(12, rate=125.0, seed=1)


@pytest.fixture(scope="session")
def record():
    return record_session


@pytest.fixture(scope="session")
def report(cli):
    """Make a folder's report, and return the text that it shows."""

    def report(folder):
        result = cli("report", folder)
        assert result.exit_code == 0, result.output
        page = Path(folder, "report.html").read_text(encoding="utf-8")
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page.split("<body>")[1])).split())

    return report
