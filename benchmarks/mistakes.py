"""Diagnosis: ordinary mistakes put into real and simulated logs, and what a fit makes of each.

A mistake is named if a stop, a repair or a failed verdict has the word that settles it, and the
joint, and suspected if a doubtful verdict has them. It is harmless if the fit goes through and
still predicts the clean log. Of the rest, those are hidden that leave the residual of plain least
squares as it was: some other robot gives just that log.
Usage: `python -m benchmarks.mistakes [NUMBER_OF_RANDOM_ARMS [FIRST_SEED]]`.
"""

import logging
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

import motorium as mt
from benchmarks import recordings as real
from motorium.identify import check_effort, identify
from motorium.logs import check_log, derivatives, describe, robot_for
from tests.identify.random_arms import RandomArm

HARMLESS = 1.5  # times the error of a fit to the clean log, plus...
NEGLIGIBLE = 0.02  # ...this share of the RMS torque
VISIBLE = 1.1  # times the residual of least squares on the clean log, on any joint
CAUGHT = ("named", "suspected", "harmless")
OUTCOMES = (*CAUGHT, "hidden", "refused", "misnamed", "doubted", "missed")


def on(log, joint, value, others=1.0):
    return np.where(np.arange(log.n_joints) == joint, value, others)


def with_motion(log, change, **more):
    motion = {name: getattr(log, name) for name in ("q", "dq", "ddq", "approach")}
    return replace(log, **{k: change(x) for k, x in motion.items() if x is not None}, **more)


def wrong_zero(robot, log, joint):
    return replace(log, q=log.q + on(log, joint, np.pi / 2, 0.0))


def wrong_direction(robot, log, joint):
    signs = on(log, joint, -1.0)
    coupling = None if log.coupling is None else log.coupling * signs
    return with_motion(log, lambda x: x * signs, tau=log.tau * signs, coupling=coupling)


def reversed_position(robot, log, joint):
    return replace(wrong_direction(robot, log, joint), tau=log.tau)


def exchanged_columns(robot, log, joint):
    order, other = np.arange(log.n_joints), joint - 2 if joint > 1 else (joint + 1) % log.n_joints
    order[[joint, other]] = other, joint
    return with_motion(log, lambda x: x[:, order], tau=log.tau[:, order])


def late_effort(robot, log, joint, delay=0.05):
    late = [np.interp(log.time - delay, log.time, column) for column in log.tau.T]
    return replace(log, tau=np.column_stack(late))


def held_effort(robot, log, joint):
    return replace(log, tau=log.tau[np.searchsorted(log.time // 0.2, log.time // 0.2)])


def frozen_effort(robot, log, joint):
    tau, start = log.tau.copy(), len(log) // 2
    tau[start:, joint] = tau[start, joint]
    return replace(log, tau=tau)


def dead_sensor(robot, log, joint):
    noise = np.random.default_rng(0).normal(0, 0.01 * log.tau[:, joint].std(), (len(log), 1))
    return replace(log, tau=on(log, joint, noise, log.tau))


def with_torque_of(other, robot, log, rows=1.0):
    """Return the log with the torque added that `other` needs beyond `robot`."""
    moved = log.q, *derivatives(log)
    extra = other.inverse_dynamics(*moved) - robot.inverse_dynamics(*moved)
    return replace(log, tau=log.tau + rows * extra)


def tilted_base(robot, log, joint):
    gravity = robot.gravity + 3.0 * np.roll(np.sign(robot.gravity), 1)
    tilted = robot.with_gravity(9.81 * gravity / np.linalg.norm(gravity))
    return replace(with_torque_of(tilted, robot, log), gravity=None)


def load_picked_up(robot, log, joint):
    loaded = robot.with_payload(robot.body_names[-1], 0.1 * robot.parameters[:, 0].sum())
    return with_torque_of(loaded, robot, log, np.arange(len(log))[:, None] > len(log) // 2)


def with_effort(change):
    return lambda robot, log, joint: replace(log, tau=change(log, joint))


# Each has the word that settles it, where "{}" stands for the joint.
MISTAKES = {
    "zero off by 90 degrees": (wrong_zero, "offsets {}"),
    "joint counts backwards": (wrong_direction, "directions {}"),
    "position alone reversed": (reversed_position, "directions {}"),
    "one effort reversed": (with_effort(lambda x, j: x.tau * on(x, j, -1.0)), "sign {}"),
    "one effort times 4": (with_effort(lambda x, j: x.tau * on(x, j, 4.0)), "gains"),
    "all effort a third": (with_effort(lambda x, j: x.tau / 3), "gains"),
    "effort without sign": (with_effort(lambda x, j: np.abs(x.tau)), "sign"),
    "effort as uint16": (with_effort(lambda x, j: np.round(100 * x.tau) % 65536), "sign"),
    "columns exchanged": (exchanged_columns, "order {}"),
    "effort 50 ms late": (late_effort, "delay"),
    "effort held at 5 Hz": (held_effort, "delay"),
    "effort frozen midway": (frozen_effort, "sensor {}"),
    "dead sensor": (dead_sensor, "sensor {}"),
    "base tilted 17 degrees": (tilted_base, "gravity"),
    "load picked up midway": (load_picked_up, "load"),
}
NEED_TIME = ("effort 50 ms late", "effort held at 5 Hz", "effort frozen midway")


def error(model, log):
    return np.sqrt(np.mean((model.predict(log).mean - log.tau) ** 2))


def residual(robot, log):
    """Return the share of each joint's effort that links, friction and springs leave."""
    rows = slice(None, None, -(-len(log) // 1000))
    q, tau, (dq, ddq) = log.q[rows], log.tau[rows], derivatives(log, rows)
    drives = [x[..., None] * np.eye(robot.nv) for x in (q**0, q, np.sign(dq), dq, ddq)]
    size = np.sqrt(np.mean(tau**2, axis=0)) + 1e-9
    features = np.dstack([robot.regressor(q, dq, ddq), *drives]) / size[:, None]
    features, targets = features.reshape(tau.size, -1), (tau / size).ravel()
    left = targets - features @ np.linalg.lstsq(features, targets, rcond=None)[0]
    return left.reshape(tau.shape).std(axis=0)


def outcome(robot, faulty, words, clean, tolerance):
    """Return one of `OUTCOMES`, and what was said."""
    found = check_effort(check_log(faulty, robot), robot).findings
    said = " ".join(describe(x) for x in found if x.severity != "note" and x not in clean.findings)
    if all(word in said for word in words):
        return "named", said
    if any(x.severity == "stop" for x in found):
        return "misnamed", said
    model = identify([faulty], robot=robot).model
    said = str(model.verdict)
    if model.verdict.grade == "fail":
        return "named" if all(word in said for word in words) else "refused", said
    if error(model, clean) < tolerance:
        return "harmless", said
    if all(word in said for word in words) and "not certain" in said:
        return "suspected", said
    if np.all(residual(robot, faulty) < VISIBLE * residual(robot, clean)):
        return "hidden", said
    return "doubted" if model.verdict.grade == "doubtful" else "missed", said


def trials(robot, log, rng):
    """Yield each kind of mistake, made on a joint at random, with its outcome and what was said."""
    robot, log = robot_for(robot, log)
    log = mt.Log(**{name: getattr(log, name) for name in mt.Log.__dataclass_fields__})
    try:
        model = mt.fit_dynamics(log, robot=robot)
    except mt.MotoriumError as stop:
        yield "none", "misnamed", str(stop)
        return
    yield "none", "harmless", str(model.verdict)
    tolerance = HARMLESS * error(model, log) + NEGLIGIBLE * np.sqrt(np.mean(log.tau**2))
    for kind, (make, words) in MISTAKES.items():
        joints = np.flatnonzero(~robot.prismatic | (make is not wrong_zero))
        if len(joints) and (log.time is not None or kind not in NEED_TIME):
            joint = rng.choice(joints)
            words = words.format(robot.joint_names[joint]).split()
            result, said = outcome(robot, make(robot, log, joint), words, log, tolerance)
            yield kind, result, f"[{robot.joint_names[joint]}] {said}"


def report(title, cases):
    counts, rng = defaultdict(Counter), np.random.default_rng(0)
    for robot, log in cases:
        for kind, result, _ in trials(robot, log, rng):
            counts[kind][result] += 1
    print(f"{title:26}", *(f"{name:>9}" for name in OUTCOMES), "caught, of all and of the visible")
    for kind, count in counts.items():
        caught = sum(count[name] for name in CAUGHT)
        shares = (f"{caught / (count.total() - out):6.0%}" for out in (0, count["hidden"]))
        print(f"  {kind:24}", *(f"{count[name]:9}" for name in OUTCOMES), *shares, flush=True)


def random_arms(seeds):
    with tempfile.TemporaryDirectory() as folder:
        for seed in seeds:
            arm = RandomArm(seed, Path(folder))
            yield arm.robot, arm.log(seed)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    count, first = [*map(int, sys.argv[1:]), *(200, 1000)[len(sys.argv) - 1 :]]
    report("Real logs", ((robot, logs[0]) for robot, logs in real.torque_sets().values()))
    report("Random arms", random_arms(range(first, first + count)))
