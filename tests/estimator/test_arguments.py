import inspect
import re

import pytest

import gluonts_tfc
from gluonts_tfc.estimator import TransferEstimator


@pytest.mark.parametrize("name", sorted(set(gluonts_tfc.__all__) - {"softdtw"}))
def test_help_lists_and_describes_every_argument(name):
    public = getattr(gluonts_tfc, name)
    headings = re.findall(r"^([\w, ]+)(?: :.*)?\n {4}\S", inspect.getdoc(public), re.MULTILINE)
    described = {each for line in headings for each in line.split(", ")}
    assert set(inspect.signature(public).parameters) <= described


def test_both_estimators_have_the_shared_defaults(method):
    own = inspect.signature(getattr(gluonts_tfc, method)).parameters
    for name, shared in inspect.signature(TransferEstimator).parameters.items():
        assert own[name] == shared or name == "pretrained"
