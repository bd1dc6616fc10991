from sklearn.utils.estimator_checks import parametrize_with_checks

from gluonts_tfc.tfc import TFCClassifier, TFCEncoder

ANY_LENGTH = "a fitted encoder serves series of any length"


def expected_failures(estimator):
    if isinstance(estimator, TFCClassifier):
        return {}
    checks = "check_n_features_in_after_fitting", "check_transformer_general"
    return dict.fromkeys(checks, ANY_LENGTH)


@parametrize_with_checks(
    [TFCEncoder(steps=1, batch_size=8), TFCClassifier()],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_check(estimator, check):
    check(estimator)
