"""Simulated logs and models that many tests share. They are cached, so never change them."""

from functools import cache

import numpy as np

import motorium as mt


@cache
def robot(name="arm3"):
    return mt.Robot.bundled(name)


@cache
def recording(name="arm3", motion=0, duration=30.0, dt=0.004):
    """Return a log of one of many motions; all come from the plant with seed 0."""
    plant = mt.Plant(robot(name), dt=dt)
    return mt.record(plant, mt.Sinusoids.random(robot(name), seed=motion), duration)


@cache
def model(name="arm3", with_robot=True):
    logs = [recording(name, motion) for motion in (0, 1)]
    return mt.fit_dynamics(logs, robot=robot(name) if with_robot else None)


def rms(values, axis=None):
    return np.sqrt(np.mean(np.square(values), axis=axis))
