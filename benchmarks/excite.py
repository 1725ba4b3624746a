"""`excite` against random sinusoids of the same length and limits: python -m benchmarks.excite

Each motion is weighed as `fit` weighs a log, with its prior, windows and evidence. The figure is
the posterior variance of torque over the free workspace, as a ratio for each joint, averaged over
the joints. `--fit` records the motions on a simulated arm instead and fits the logs. It adds the
ratio of squared errors on fresh logs at full rates.
"""

import argparse
import time
from functools import partial

import numpy as np

import motorium as mt
from benchmarks import mbm
from benchmarks.spheres import robots_folder
from motorium.dynamics import batches, noise_model
from motorium.dynamics.online.cold_start import CORRELATION_TIME, unfitted_equation
from motorium.dynamics.terms.friction import settled_state
from motorium.identify import normal_equations, windows
from motorium.motion.planning.problem import bounds_for
from motorium.numerics.gaussian import InformationForm

DT = 0.002
BOX = (-1.5, -1.5, -0.05), (1.5, 1.5, 2.0)
RIVALS = 3  # random motions of each kind, for each seed


def robots():
    """Yield each robot with its start."""
    yield mt.Robot.bundled("arm3"), [0.0, 0.3, 0.3]
    yield mt.Robot.bundled("arm7"), [0.0, 0.3, 0.0, 1.0, 0.0, 0.8, 0.0]
    yield mbm.panda(), [0.0, -0.4, 0.0, -2.0, 0.0, 1.6, 0.8]
    ur5 = robots_folder() / "ur_description/urdf/ur5_robot.urdf"
    yield mt.Robot.load(ur5), [0.0, -1.6, 1.0, -1.0, -1.5, 0.0]


def sinusoids(motion, seed, period):
    """Return sinusoids with each joint scaled until it touches one of the motion's limits.

    They swing about the middle of each range, and need not avoid anything or end at rest.
    """
    waves = mt.Sinusoids.random(motion.robot, seed=seed, period=period)
    lower, upper, velocity, acceleration = motion.limits[1:5]
    q, dq, ddq = waves(np.arange(0.0, motion.duration, 0.01))
    used = np.abs([q - waves.centre, dq, ddq]).max(axis=1)
    scale = np.min([(upper - lower) / 2, velocity, acceleration] / used, axis=0)
    amplitude = scale[:, None] * waves.amplitude
    return mt.Sinusoids((lower + upper) / 2, amplitude, waves.frequency, waves.phase)


def workspace_states(motion, limits, count=2000):
    """Return free postures with velocities and accelerations uniform within `limits`."""
    random, n = np.random.default_rng(1234), motion.robot.nv
    q = random.uniform(motion.limits.lower, motion.limits.upper, (20 * count, n))
    q = q[motion.scene.clearance(motion.robot, q) > 0][:count]
    dq, ddq = random.uniform(-1, 1, (2, *q.shape))
    dq, ddq = dq * limits.velocity, ddq * limits.acceleration
    return batches.Motion(q, dq, ddq, settled_state(dq))


def variance(equation, states):
    """Return each joint's mean variance of torque that is due to the weights."""
    return batches.predict(equation, states)[1][..., noise_model.PARAMETERS].mean(axis=0)


def posterior(robot, trajectory, duration):
    """Return the equation after a perfect log of the trajectory."""
    equation, stamps = unfitted_equation(robot), np.arange(0.0, duration, DT)
    q, dq, ddq = trajectory(stamps)
    log = mt.Log.from_arrays(time=stamps, q=q, dq=dq, ddq=ddq, tau=0 * q)
    cut = windows.cut(log, equation.to_motors, 0, 0)
    found = normal_equations.fold_information(
        equation, np.full(robot.nv, CORRELATION_TIME), cut, robust=False
    )
    covariance = found.posterior(InformationForm.of(equation.belief)).belief().covariance
    return equation._replace(belief=equation.belief._replace(covariance=covariance))


def recorded(robot, trajectory, duration):
    return mt.record(mt.Plant(robot, dt=DT), trajectory, duration)


def fresh_logs(motion):
    """Return short logs at full rates, about postures all over the workspace."""
    centres = 0.7 * workspace_states(motion, motion.limits, 8).q + 0.3 * motion(0.0).q
    waves = (
        mt.Sinusoids.random(motion.robot, seed=99 + k, centre=x) for k, x in enumerate(centres)
    )
    return [recorded(motion.robot, trajectory, 5.0) for trajectory in waves]


def scores(motion, tests, logs, trajectory):
    """Return each joint's variance in each test, and its squared error if there are logs."""
    robot, duration = motion.robot, motion.duration
    if not logs:
        equation = posterior(robot, trajectory, duration)
        return np.array([variance(equation, states) for states in tests])
    model = mt.fit_dynamics([recorded(robot, trajectory, duration)], robot=robot)
    errors = np.mean([(model.predict(log).mean - log.tau) ** 2 for log in logs], axis=(0, 1))
    return np.array([*(variance(model.equation, states) for states in tests), errors])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--fit", action="store_true")
    arguments = parser.parse_args()
    print("Median of excite over sinusoids: variance at the motion's rates / at full rates", end="")
    print(" / squared error" * arguments.fit)
    print("robot      seed  time [s]  sinusoids of 0.05-0.7 Hz, of period 10 s, of period 30 s")
    for robot, start in robots():
        for seed in range(arguments.seeds):
            began = time.process_time()
            motion = mt.excite(robot, start, workspace=BOX, seed=seed)
            line = f"{robot.name:10} {seed:4} {time.process_time() - began:9.1f}"
            full = bounds_for(robot, np.array(start), smooth=True, timed=True)
            tests = [workspace_states(motion, limits) for limits in (motion.limits, full)]
            score = partial(scores, motion, tests, fresh_logs(motion) if arguments.fit else [])
            ours, seeds = score(motion), range(RIVALS * seed, RIVALS * (seed + 1))
            for period in (None, 10.0, 30.0):
                theirs = [score(sinusoids(motion, k, period)) for k in seeds]
                ratios = np.median(np.mean(ours / theirs, axis=2), axis=0)
                line += "   " + " / ".join(f"{ratio:.2f}" for ratio in ratios)
            print(line, flush=True)


if __name__ == "__main__":
    main()
