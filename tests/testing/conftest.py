import subprocess
from types import SimpleNamespace

import pytest

from gluonts_tfc.testing import saving


@pytest.fixture
def forked_reload(monkeypatch, in_new_process):
    """Reloads in a process that has imported torch already, which saves seconds each time.

    The test of the check's own fault still starts a whole new interpreter.
    """

    def run(command, **_):
        status = in_new_process(exec, command[-1], {})
        return subprocess.CompletedProcess(command, status, stderr="See the captured output.")

    monkeypatch.setattr(saving, "subprocess", SimpleNamespace(run=run))
