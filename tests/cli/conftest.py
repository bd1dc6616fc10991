import shlex

import pytest

from gluonts_tfc.cli import run_command


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder, and gives its standard output and error."""
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        try:
            returned = run_command(shlex.split(command))
        except SystemExit as stop:
            returned = stop.code
        captured = capsys.readouterr()
        assert returned == status, captured.err
        return captured

    return run
