import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import expm
from scipy.special import logsumexp, softmax

import motorium as mt
from motorium.context.discrete import markov


def transitions(rates, dt):
    out = np.empty(rates.shape)
    markov.fill_transitions(rates, dt, out)
    return out.T


def every_sequence(scores, rates, dt):
    """Return all sequences of states and their probabilities."""
    steps = [transitions(rates, x) for x in dt]
    paths = np.array(list(itertools.product(range(len(rates)), repeat=len(scores))))
    weights = np.exp(scores[np.arange(len(scores)), paths].sum(axis=1))
    for t in range(1, len(scores)):
        weights *= steps[t][paths[:, t - 1], paths[:, t]]
    return paths, weights / weights.sum()


@pytest.mark.parametrize("seed", range(12))
def test_inference_matches_a_sum_over_every_sequence(seed):
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(7, 3)) * rng.choice([1, 3, 10])
    rates = rng.uniform(0.1, 5, (3, 3)) * (1 - np.eye(3))
    dt = rng.choice([0.01, 0.01, 0.2, np.inf], 7)
    paths, weights = every_sequence(scores, rates, dt)
    smoothed = [np.bincount(column, weights) for column in paths.T]
    assert_allclose(markov.infer(scores, rates, dt, "smooth"), smoothed, atol=1e-12)
    assert_array_equal(markov.viterbi(scores, rates, dt), paths[weights.argmax()])
    assert_array_equal(
        markov.infer(scores, rates, dt, "viterbi").argmax(1), paths[weights.argmax()]
    )
    for t, belief in enumerate(markov.infer(scores, rates, dt, "filter"), 1):
        paths, weights = every_sequence(scores[:t], rates, dt[:t])
        assert_allclose(belief, np.bincount(paths[:, -1], weights), atol=1e-12)


def test_rates_mean_the_same_at_any_sample_rate(rng):
    uneven = rng.uniform(0, 1, (4, 4)) * (1 - np.eye(4))
    for rates, dt, error in ((markov.even_rates(4, 2.0), 0.7, 1e-12), (uneven, 0.001, 1e-5)):
        exact = expm(dt * (rates - np.diag(rates.sum(axis=1))))
        assert_allclose(transitions(rates, dt), exact, atol=error)


@pytest.mark.parametrize("dt", [0.01, 0.001])
def test_learned_rates_are_the_realised_ones(rng, dt):
    visits = rng.exponential([2.0, 0.5], (60, 2)) + 0.1
    states = np.repeat(np.tile([0, 1], 60), np.round(visits.ravel() / dt).astype(int))
    scores = -2.0 * (states[:, None] + 0.5 * rng.normal(size=(len(states), 1)) - [0, 1]) ** 2
    rates = markov.learn_rates([(scores, dt)])
    assert_allclose([rates[0, 1], rates[1, 0]], 1 / visits.mean(axis=0), rtol=0.1)


@pytest.mark.parametrize("method", markov.METHODS)
@pytest.mark.parametrize("rate", [0.0, 0.1])
def test_nothing_underflows(method, rate):
    states = np.arange(200_000) // 50_000 % 3
    scores = np.where(np.eye(3)[states], -1e5, -1e7)
    scores[10, 1:] = -np.inf
    belief = markov.infer(scores, rate, 0.01, method)
    assert_allclose(belief, np.eye(3)[states], atol=1e-9)


def test_one_state_and_repeated_stamps():
    for method in markov.METHODS:
        assert_array_equal(markov.infer(np.zeros((3, 1)), 0.1, 0.01, method), np.ones((3, 1)))
        assert_allclose(markov.infer(np.eye(2), 0.1, 0.0, method).sum(axis=1), 1.0)


@pytest.mark.parametrize(
    ("scores", "rates", "dt", "method", "message"),
    [
        ([[0, np.nan]], 0.1, 0.01, "filter", "leaves no state"),
        ([[-np.inf, -np.inf]], 0.1, 0.01, "smooth", "leaves no state"),
        ([0, 0], 0.1, 0.01, "filter", "shape"),
        ([[0, 0]], -1.0, 0.01, "filter", "none negative"),
        ([[0, 0]], np.ones((3, 3)), 0.01, "filter", "2 by 2"),
        ([[0, 0]], 0.1, [0.01, 0.01], "viterbi", "dt must"),
        ([[0, 0]], 0.1, 0.01, "best", "the choices are filter"),
    ],
)
def test_bad_input_is_named(scores, rates, dt, method, message):
    with pytest.raises(mt.MotoriumError, match=message):
        markov.infer(scores, rates, dt, method)


@pytest.mark.parametrize("method", markov.METHODS)
@pytest.mark.parametrize(
    "row", [[np.nan, 0, 0], [0, np.nan, 0], [np.inf, 0, 0], [0, 0, np.inf], [-np.inf] * 3]
)
def test_a_bad_row_is_named_even_while_one_state_leads(method, row):
    scores = np.tile([0.0, -9.0, -9.0], (40, 1))
    scores[25] = row
    with pytest.raises(mt.MotoriumError, match=r"log_likelihood\[25\]"):
        markov.infer(scores, 0.1, 0.01, method)


@pytest.mark.parametrize("n", [2, 5, 6])
def test_long_chains_match_recursions_in_logarithms(rng, n):
    states = np.repeat(rng.integers(n, size=20), 50)
    scores = -0.5 * (states[:, None] + rng.normal(size=(1000, 1)) - np.arange(n)) ** 2
    scores[rng.integers(1000, size=30), 0] = -np.inf
    rates = rng.uniform(0.1, 1, (n, n)) * (1 - np.eye(n))
    moves = np.log(transitions(rates, 0.01))
    best, forward, backward = scores.copy(), scores.copy(), np.zeros(scores.shape)
    for t in range(1, 1000):
        best[t] += (best[t - 1][:, None] + moves).max(axis=0)
        forward[t] += logsumexp(forward[t - 1][:, None] + moves, axis=0)
        backward[-t - 1] = logsumexp(moves + scores[-t] + backward[-t], axis=1)
    smoothed = softmax(forward + backward, axis=1)
    assert_allclose(markov.infer(scores, rates, 0.01, "smooth"), smoothed, atol=1e-9)
    path = markov.viterbi(scores, rates, 0.01)
    total = scores[np.arange(1000), path].sum() + moves[path[:-1], path[1:]].sum()
    assert total == pytest.approx(best[-1].max(), abs=1e-8)
