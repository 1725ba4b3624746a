import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

from motorium.learn.regressor import LWPRRegressor


@parametrize_with_checks([LWPRRegressor(), LWPRRegressor(local_model="pls")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_many_outputs_with_standard_deviations(rng):
    x = rng.uniform(-1, 1, (4000, 2))
    noise = np.array([0.05, 0.5])
    y = np.sin(2 * x) + rng.normal(0, noise, x.shape)
    mean, sd = LWPRRegressor().fit(x, y).predict(x, return_std=True)
    assert_allclose((mean - y).std(axis=0), noise, rtol=0.15)
    assert_allclose(np.median(sd, axis=0), noise, rtol=0.25)


def test_partial_fit_does_not_depend_on_the_size_of_the_pieces(rng):
    x = rng.uniform(-1, 1, (1000, 2))
    y = np.sin(2 * x).prod(axis=1)
    whole, pieces = LWPRRegressor().partial_fit(x, y), LWPRRegressor()
    for rows in np.split(np.arange(1000), [1, 7, 500]):
        pieces.partial_fit(x[rows], y[rows])
    assert_array_equal(pieces.predict(x), whole.predict(x))
    assert whole.score(x, y) > 0.98
