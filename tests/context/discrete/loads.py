"""Logs of the three-joint arm under changing loads. They are cached, so never change them."""

from functools import cache

import numpy as np

import motorium as mt
from motorium.context.discrete.fit import fit_contexts
from tests.simulated import robot

DT = 0.01


def stop_and_go(path):
    """Return the path travelled for 4 s out of every 7, with smooth stops."""

    def trajectory(time):
        turn = 2 * np.pi * np.minimum(time % 7 / 4, 1)[:, None]
        q, dq, ddq = path(2 * (time // 7 + (turn - np.sin(turn))[:, 0] / (2 * np.pi)))
        rate = (1 - np.cos(turn)) / 2
        return q, dq * rate, ddq * rate**2 + dq * np.pi / 4 * np.sin(turn)

    return trajectory


def _action(kind, size):
    return {
        "mass": lambda plant: plant.attach("tool0", size, (0.02, 0.0, 0.03)),
        "push": lambda plant: plant.push("tool0", (5.0, 10.0, -20.0), duration=size),
        "friction": lambda plant: setattr(plant, "friction_scale", size),
    }[kind]


@cache
def recording(motion, duration, *events, dt=DT, resting=False):
    """Return a log with events such as (time, "mass", kg), (time, "push", seconds)."""
    path = mt.Sinusoids.random(robot(), seed=motion)
    actions = [(time, _action(kind, size)) for time, kind, size in events]
    path = stop_and_go(path) if resting else path
    return mt.record(mt.Plant(robot(), dt=dt), path, duration, events=actions)


@cache
def switching(dt=DT):
    """Return a log of new motion that switches between 0 and 1 kg, and its labels."""
    log = recording(2, 24.0, (6.0, "mass", 1.0), (12.0, "mass", 0.0), (18.0, "mass", 1.0), dt=dt)
    return log, ((log.time - dt / 2) // 6 % 2).astype(int)


@cache
def bank(with_robot=True):
    logs = {"empty": [recording(0, 30.0)], "drill": recording(1, 30.0, (0.0, "mass", 1.0))}
    return fit_contexts(logs, robot=robot() if with_robot else None)
