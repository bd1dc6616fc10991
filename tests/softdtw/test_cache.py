import runpy

import numba
import pytest

MODULE = """
from gluonts_tfc.softdtw.kernel import entry_point

@entry_point
def double(x):
    return 2 * x
"""


@pytest.mark.parametrize("writable", [True, False])
def test_code_is_cached_where_it_can_be_and_runs_where_it_cannot(tmp_path, monkeypatch, writable):
    (tmp_path / "module.py").write_text(MODULE)
    # A file where a folder should be stops root too, as permissions would not.
    (tmp_path / "home").touch()
    if not writable:
        (tmp_path / "__pycache__").touch()
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    assert runpy.run_path(str(tmp_path / "module.py"))["double"](21) == 42
    assert len(list(tmp_path.rglob("*.nbi"))) == writable
