"""Run the checks, directly or through pytest."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any
from unittest import SkipTest

from gluonts.model import Estimator

from gluonts_tfc.testing import construction, data, forecasts, histories, saving, training
from gluonts_tfc.testing.trial import Trial

Checks = Mapping[str, Callable[[Trial], None]]


def _checks_in(*modules: Any) -> dict[str, Callable[[Trial], None]]:
    named = (each for module in modules for each in vars(module).items())
    return {name: check for name, check in named if name.startswith("check_")}


CHECKS = _checks_in(construction, training, forecasts, saving, data)
HISTORY_CHECKS = _checks_in(histories)


def check_estimator(
    estimator: Estimator,
    expected_failures: Mapping[str, str] | None = None,
    checks: Checks = CHECKS,
    seed: int = 0,
) -> dict[str, str]:
    """Run every check on copies of `estimator`.

    Parameters
    ----------
    estimator
        Its constructor must be `@validated`. It is trained about 35 times, so keep it small.
    expected_failures
        The names of checks that it is known to fail, each with the reason.
    checks
        `CHECKS` asks for behaviour alone. `HISTORY_CHECKS` asks for accuracy after shocks and in
        plain cases, and so needs an estimator at its full size.
    seed
        It draws those histories' parameters.

    Returns
    -------
    dict
        Each check's outcome: "passed", "skipped" (it does not apply) or "expected failure".

    Raises
    ------
    AssertionError
        After all checks have run, naming each one that failed or that passed unexpectedly.
    """
    expected = _known(expected_failures, checks)
    trial, outcomes, problems = Trial(estimator, seed), {}, []
    for name, check in checks.items():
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
        heading = f"{type(estimator).__name__} fails {len(problems)} of {len(checks)} checks:"
        raise AssertionError("\n- ".join([heading, *problems]))
    return outcomes


def parametrize_with_checks(
    *estimators: Estimator,
    expected_failures: Mapping[str, str] | None = None,
    checks: Checks = CHECKS,
    seed: int = 0,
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
        for name, reason in _known(expected_failures, checks).items()
    }
    cases = [
        pytest.param(
            partial(trial.run, check),
            id=f"{type(trial.estimator).__name__}-{name}",
            marks=marks.get(name, ()),
        )
        for trial in (Trial(each, seed) for each in estimators)
        for name, check in checks.items()
    ]
    return pytest.mark.parametrize("check", cases)


def _known(expected_failures: Mapping[str, str] | None, checks: Checks) -> Mapping[str, str]:
    expected = expected_failures or {}
    if unknown := sorted(expected.keys() - checks.keys()):
        raise ValueError(
            f"expected_failures names {', '.join(unknown)}, but there is no such check. "
            "Take the names from gluonts_tfc.testing.CHECKS or HISTORY_CHECKS."
        )
    return expected
