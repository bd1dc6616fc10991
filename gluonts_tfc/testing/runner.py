"""Run the checks, directly or through pytest."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any
from unittest import SkipTest

from gluonts.model import Estimator

from gluonts_tfc.testing import construction, data, forecasts, saving, training
from gluonts_tfc.testing.trial import Trial

CHECKS: dict[str, Callable[[Trial], None]] = {
    name: check
    for module in (construction, training, forecasts, saving, data)
    for name, check in vars(module).items()
    if name.startswith("check_")
}


def check_estimator(
    estimator: Estimator, expected_failures: Mapping[str, str] | None = None
) -> dict[str, str]:
    """Run every check on copies of `estimator`.

    Parameters
    ----------
    estimator
        Its constructor must be `@validated`. It is trained about 35 times, so keep it small.
    expected_failures
        The names of checks that it is known to fail, each with the reason.

    Returns
    -------
    dict
        Each check's outcome: "passed", "skipped" (it does not apply) or "expected failure".

    Raises
    ------
    AssertionError
        After all checks have run, naming each one that failed or that passed unexpectedly.
    """
    expected = _known(expected_failures)
    trial, outcomes, problems = Trial(estimator), {}, []
    for name, check in CHECKS.items():
        try:
            trial.run(check)
        except SkipTest:
            outcomes[name] = "skipped"
        except Exception as error:
            outcomes[name] = "expected failure"
            if name not in expected:
                problems.append(f"{name}: {type(error).__name__}: {error}")
        else:
            outcomes[name] = "passed"
            if name in expected:
                problems.append(f"{name}: passed, but is listed in expected_failures.")
    if problems:
        heading = f"{type(estimator).__name__} fails {len(problems)} of {len(CHECKS)} checks:"
        raise AssertionError("\n- ".join([heading, *problems]))
    return outcomes


def parametrize_with_checks(
    *estimators: Estimator, expected_failures: Mapping[str, str] | None = None
) -> Any:
    """A pytest decorator that gives a test's `check` argument each check of each estimator.

    The arguments are those of `check_estimator`. An expected failure that passes fails its test.

    Examples
    --------
    >>> from gluonts_tfc import DATSINGEstimator
    >>> @parametrize_with_checks(DATSINGEstimator("Q", 4, adapt_steps=2))
    ... def test_conformance(check):
    ...     check()
    """
    import pytest

    marks = {
        name: pytest.mark.xfail(reason=reason, strict=True)
        for name, reason in _known(expected_failures).items()
    }
    cases = [
        pytest.param(
            partial(trial.run, check),
            id=f"{type(trial.estimator).__name__}-{name}",
            marks=marks.get(name, ()),
        )
        for trial in map(Trial, estimators)
        for name, check in CHECKS.items()
    ]
    return pytest.mark.parametrize("check", cases)


def _known(expected_failures: Mapping[str, str] | None) -> Mapping[str, str]:
    expected = expected_failures or {}
    if unknown := sorted(expected.keys() - CHECKS.keys()):
        raise ValueError(
            f"expected_failures names {', '.join(unknown)}, but there is no such check. "
            "Take the names from gluonts_tfc.testing.CHECKS."
        )
    return expected
