"""Both estimators pass every check, in each scope."""

from unittest import SkipTest

import pytest

from gluonts_tfc.testing import parametrize_with_checks
from tests.tiny import METHODS, tiny

pytestmark = pytest.mark.usefixtures("forked_reload")


def run_without_skipping(check):
    try:
        check()
    except SkipTest as skip:
        pytest.fail(f"Every check should apply: {skip}")


@parametrize_with_checks(*(tiny(method) for method in METHODS))
def test_dataset_scope(check):
    run_without_skipping(check)


@parametrize_with_checks(
    *(tiny(method, scope="series", trainer_kwargs={"max_steps": 2}) for method in METHODS)
)
def test_series_scope(check):
    run_without_skipping(check)
