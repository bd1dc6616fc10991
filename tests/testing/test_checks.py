"""The checks themselves: each passes a sound estimator, and fails one that has its fault."""

import pytest
from gluonts.model import Estimator
from gluonts.torch import DeepAREstimator

from gluonts_tfc.testing import CHECKS, check_estimator, parametrize_with_checks
from gluonts_tfc.testing.trial import Trial
from tests.testing.toy import ToyEstimator

pytestmark = pytest.mark.filterwarnings("ignore")

# The faults that crash the estimator. Any other must trip the check's own assertion.
CRASHES = {
    "check_validation_data": NotImplementedError,
    "check_predict_keywords": TypeError,
    "check_backtest_metrics": ValueError,
    "check_evaluate_model": ValueError,
    "check_frequency_spellings": ValueError,
}
DEEPAR_FAILURES = {
    "check_invalid_horizon_is_refused": "It takes 0, and rounds 2.5 down.",
    "check_random_state_is_untouched": "It has no seed, and draws from the global generators.",
    "check_torch_settings_are_untouched": "Training turns autograd on and leaves it on.",
    "check_working_directory_is_untouched": "It writes lightning_logs.",
    "check_callbacks_run_every_time": "The first training pops them from trainer_kwargs.",
    "check_training_errors_propagate": "Once a checkpoint exists, errors are swallowed.",
    "check_interrupt_propagates": "Lightning turns Ctrl-C into SystemExit.",
    "check_mixed_item_ids": "A first series without an id hides the ids of its batch.",
    "check_autograd_stays_on": "It yields from inside no_grad.",
    "check_predict_keywords": "It takes only num_samples.",
    "check_equality_sees_weights": "== compares only constructor arguments.",
    "check_short_series": "It finds no window, and reports an idle transformation.",
    "check_empty_data_is_refused": "It returns an untrained predictor.",
    "check_infinity_is_refused": "The error speaks of a distribution, not of the series.",
    "check_unobserved_series_is_refused": "It forecasts from no observation.",
    "check_wrong_frequency_is_refused": "It never compares the data with freq.",
}


def test_sound_estimator_passes(forked_reload):
    assert check_estimator(ToyEstimator("Q", 4)) == dict.fromkeys(CHECKS, "passed")


@pytest.mark.parametrize("name", CHECKS)
def test_check_fails_on_its_fault(name):
    with pytest.raises(CRASHES.get(name, AssertionError)) as failure:
        Trial(ToyEstimator("Q", 4, fault=name)).run(CHECKS[name])
    assert "Traceback" not in str(failure.value)


@parametrize_with_checks(
    DeepAREstimator(
        "Q",
        4,
        num_layers=1,
        hidden_size=4,
        batch_size=8,
        num_batches_per_epoch=2,
        trainer_kwargs={"max_epochs": 1, "accelerator": "cpu"},
    ),
    expected_failures=DEEPAR_FAILURES,
)
def test_deepar(check, forked_reload):
    check()


def test_report_names_failures_and_unexpected_passes(monkeypatch):
    for name in CHECKS.keys() - {"check_forecast_dates", "check_pickle"}:
        monkeypatch.setitem(CHECKS, name, lambda trial: trial.clone(absent=1))
    estimator = ToyEstimator("Q", 4, fault="check_forecast_dates")

    with pytest.raises(AssertionError, match="ToyEstimator fails 2 of") as failure:
        check_estimator(estimator, {"check_pickle": "a stale excuse"})
    assert "check_forecast_dates: AssertionError: The forecasts' starts" in str(failure.value)
    assert "check_pickle: passed, but" in str(failure.value)

    assert check_estimator(estimator, {"check_forecast_dates": "known"}) == {
        **dict.fromkeys(CHECKS, "skipped"),
        "check_forecast_dates": "expected failure",
        "check_pickle": "passed",
    }


def test_misuse_is_explained():
    with pytest.raises(ValueError, match="check_typo, but there is no such check"):
        check_estimator(ToyEstimator("Q", 4), {"check_typo": ""})
    with pytest.raises(ValueError, match="validated"):
        check_estimator(Estimator())
