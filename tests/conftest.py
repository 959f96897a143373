import shlex

import pytest
from click.testing import CliRunner

from labeljury.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command line in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0, **options):
        outcome = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False, **options)
        assert outcome.exit_code == status, outcome.stderr
        return outcome

    return run
