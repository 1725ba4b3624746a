import numpy as np
import pytest

import motorium as mt
from motorium.logs.smoothing import derivatives
from tests.simulated import model, recording, rms, robot

DT = 0.004


def trained(start, log, tau=None):
    learner = start.copy()
    stream = learner.stream(DT)
    for sample in zip(log.q, *derivatives(log), log.tau if tau is None else tau, strict=True):
        stream.update(*sample)
    return learner


def error(learner, log, tau=None):
    motion = mt.Log.from_arrays(time=log.time, q=log.q, dq=log.dq)
    return rms(learner.predict(motion).mean - (log.tau if tau is None else tau))


@pytest.mark.parametrize("scale", [0.01, 1.0, 100.0])
def test_a_blank_model_finds_the_size_of_its_torques(scale):
    log, unseen = recording(), recording(motion=5)
    learner = trained(mt.Dynamics.blank(3), log, scale * log.tau)
    assert error(learner, unseen, scale * unseen.tau) < 0.1 * scale * rms(unseen.tau)


def test_learning_from_a_file_nears_a_fit_and_can_be_saved(tmp_path):
    trained(mt.Dynamics.blank(robot()), recording()).save(tmp_path / "arm.npz")
    learner, unseen = (
        trained(mt.load(tmp_path / "arm.npz"), recording(motion=1)),
        recording(motion=5),
    )
    assert error(learner, unseen) < 1.5 * error(model(), unseen)


@pytest.mark.parametrize(("rows", "size"), [(slice(1500, 1501), 1e6), (slice(1500, 1875), 8.0)])
def test_a_spike_or_a_collision_is_not_learned(rows, size):
    log, unseen = recording(motion=4)[:1900], recording(motion=5)
    tau = log.tau.copy()
    tau[rows] += size
    assert error(trained(model(), log, tau), unseen) < 1.1 * error(trained(model(), log), unseen)


def test_a_long_rest_teaches_nothing():
    learner = model().copy()
    stream, still = learner.stream(DT), np.zeros(3)
    tau = stream.predict(still, still, still).mean + 0.2
    weights = []
    for _ in range(2):
        for _ in range(500):
            stream.update(still, still, still, tau)
        weights.append(learner.equation.belief.mean.copy())
    assert np.array_equal(*weights)
