"""The cost of a seven-joint control step, against Pinocchio's `rnea` plus a PD law in NumPy.

Run `python -m benchmarks.control [--steps N]`. The controller drives a simulated arm along a path
that never repeats. In each cycle it and the peer get the same signals, and are timed one after the
other. The second table replays the last ten seconds with no simulator between the steps, and the
third does so with banks of one and of six contexts.
"""

import argparse
import gc
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pinocchio

import motorium as mt
from benchmarks.timing import race
from experiments.closed_loop import gains
from experiments.common import print_table
from motorium.control.controller import Controller
from motorium.core.arrays import Array

DT = 0.001
BLOCK = 10_000
N_CONTEXTS = 6

Step = Callable[..., Array]


def peer(kp: Array, kd: Array) -> Step:
    """Return computed torque from the URDF, as one would write it by hand."""
    model = pinocchio.buildModelFromUrdf(str(mt.Robot.bundled_path("arm7")))
    data, rnea = model.createData(), pinocchio.rnea

    def step(q, dq, q_des, dq_des, ddq_des, tau_measured):
        return rnea(model, data, q_des, dq_des, ddq_des) + kp * (q_des - q) + kd * (dq_des - dq)

    return step


def fit_bank(robot: mt.Robot, n_contexts: int) -> mt.Bank:
    """Return a bank of loads that are half a kilogram apart; the first is none."""
    plant, logs = mt.Plant(robot, dt=4 * DT), {}
    for k in range(n_contexts):
        plant.attach("tool0", 0.5 * k)
        logs[str(k)] = mt.record(plant, mt.Sinusoids.random(robot, seed=k), 60.0 / n_contexts)
    return mt.fit_contexts(logs, robot=robot)


def time_loop(plant: mt.Plant, ours: Step, theirs: Step, n_steps: int) -> tuple[Array, list]:
    """Return each step's wall and processor time [us], (2, 2, n_steps), and the last inputs.

    Processor time leaves out the spells in which the system ran something else, but includes a
    slower clock's own cost.
    """
    path = mt.Sinusoids.random(plant.robot, seed=9)
    reading, times = plant.reset(path(0.0).q), np.empty((2, 2, n_steps))
    wall, processor = time.perf_counter_ns, time.thread_time_ns
    for start in range(0, n_steps, BLOCK):
        inputs, cycles = [], np.arange(start, min(start + BLOCK, n_steps))
        for k, *target in zip(cycles, *path(cycles * DT), strict=True):
            inputs.append(signals := (reading.q, reading.dq, *target, reading.tau))
            for who, step in (1, theirs), (0, ours):
                used, began = processor(), wall()
                tau = step(*signals)
                ended, spent = wall(), processor()
                times[who, :, k] = ended - began, spent - used
            reading = plant.step(tau)
    return times / 1e3, inputs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1_000_000)
    n_steps, robot = parser.parse_args().steps, mt.Robot.bundled("arm7")
    plant = mt.Plant(robot, dt=DT)
    logs = [mt.record(plant, mt.Sinusoids.random(robot, seed=seed), 30.0) for seed in range(2)]
    fitted, pd = mt.fit_dynamics(logs, robot=robot), gains(plant, 10.0)
    bank, six = (fit_bank(robot, count) for count in (1, N_CONTEXTS))
    weighing, theirs = {"payload_frame": "tool0"}, peer(**pd)
    in_loop, replayed = [], []
    gc.disable()
    controller = partial(Controller, dt=DT, **pd, robot_adds="nothing")
    for name, model, options in (
        ("fitted", fitted, {}),
        ("fitted, learning", fitted, {"learn": True}),
        ("URDF, learning", robot, {"learn": True}),
        ("six contexts, learning", six, {"learn": True}),
        ("payload, learning", fitted, weighing | {"learn": True}),
        ("both, learning", six, weighing | {"learn": True}),
    ):
        ours = controller(model, **options).step
        ((wall, processor), (peer_wall, _)), inputs = time_loop(plant, ours, theirs, n_steps)
        typical, tail = np.percentile(wall, [50, 99.9])
        ratios = typical / np.median(peer_wall), wall.mean() / peer_wall.mean()
        extremes = tail, wall.max(), peer_wall.max(), *np.percentile(processor, [99.9, 100])
        in_loop.append((name, typical, np.median(peer_wall), *ratios, *extremes))
        means = race({step: _replay(step, inputs) for step in (ours, theirs)})
        each = [1e6 * means[step] / len(inputs) for step in (ours, theirs)]
        replayed.append((name, *each, each[0] / each[1]))
    header = (
        "median",
        "peer",
        "ratio",
        "of means",
        "99.9%",
        "max",
        "peer's max",
        "CPU 99.9%",
        "CPU max",
    )
    print_table(f"{n_steps} steps in closed loop [us]", ("model", *header), in_loop)
    print_table("Back to back [us]", ("model", "mean", "peer", "ratio"), replayed)
    models = {"no bank": fitted, "one context": bank, "six contexts": six}
    means = race({name: _replay(controller(x).step, inputs) for name, x in models.items()})
    rows = [(name, 1e6 * x / len(inputs), means["six contexts"] / x) for name, x in means.items()]
    print_table("Banks, back to back [us]", ("model", "mean", "six against it"), rows)


def _replay(step: Step, inputs: list) -> Callable[[], None]:
    def run() -> None:
        for signals in inputs:
            step(*signals)

    return run


if __name__ == "__main__":
    main()
