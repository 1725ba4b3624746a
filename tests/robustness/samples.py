"""One small object of each kind that can be saved, and a use of each that reaches its kernels."""

from functools import cache

import numpy as np

import motorium as mt
from experiments.demonstrations import SINUSOID, demonstrate
from tests.simulated import robot

KINDS = ["dynamics", "bare dynamics", "bank", "augmented", "lwpr", "pls", "potential", "alignment"]
DT = 0.01


@cache
def short_log(mass=0.0, duration=6.0):
    plant = mt.Plant(robot(), dt=DT)
    if mass:
        plant.attach("tool0", mass)
    return mt.record(plant, mt.Sinusoids.random(robot(), seed=1), duration)


@cache
def made(kind):
    if kind in ("dynamics", "bare dynamics"):
        return mt.fit_dynamics(short_log(), robot=robot() if kind == "dynamics" else None)
    if kind == "bank":
        return mt.fit_contexts({"empty": [short_log()], "full": [short_log(1.0)]}, robot=robot())
    if kind == "augmented":
        return mt.Augmented.of(made("dynamics"), "tool0")
    if kind in ("lwpr", "pls"):
        learner = mt.LWPR(local_model="pls" if kind == "pls" else "ridge", max_fields=20)
        return learner.fit(short_log().q, np.sin(3 * short_log().q))
    demos = demonstrate(SINUSOID, 12, 12, 0).logs()
    return mt.learn_potential(demos, method="direct" if kind == "potential" else kind)


def use(saved):
    """Return numbers that the object gives, and leave it as it was."""
    log = short_log()[:150]
    if isinstance(saved, mt.Dynamics):
        return np.ravel(saved.predict(log))
    if isinstance(saved, mt.Bank):
        return np.ravel([saved.infer(log), saved.infer(log, "filter")])
    if isinstance(saved, mt.Augmented):
        return mt.weigh(saved, log).parameters
    if isinstance(saved, mt.LWPR):
        return np.append(saved.predict(log.q), saved.jacobian(log.q))
    q = log.q[:, :2]
    return np.column_stack([saved.value(q), saved.gradient(q), saved.gradient_sd(q)]).ravel()


def train(saved):
    """Let the object learn further, if it can."""
    log = short_log()[:60]
    if isinstance(saved, mt.Dynamics):
        stream = saved.stream(DT)
        for q, dq, tau in zip(log.q, log.dq, log.tau, strict=True):
            stream.update(q, dq, dq, tau)
    elif isinstance(saved, mt.LWPR):
        saved.update(2 * log.q, log.q)
