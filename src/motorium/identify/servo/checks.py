"""What is wrong with logs of commands, before a servo fit and after it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from motorium.core import Array, Mask, MotoriumError, listing
from motorium.dynamics import Run, ServoModel, Verdict
from motorium.identify.servo.admission import Recordings, lacks_torque
from motorium.identify.servo.starting_values import smoothed_motion
from motorium.logs import AnyLog, Finding, names_of

LEAST_DURATION = 2.0  # s
_LEAST_TRAVEL = 0.02  # rad or m
_MOST_GAIN, _LEAST_GAIN = 5.0, 0.08  # of the motion over its command, as ratios of their s.d.
_DOUBTFUL_ERROR, _FAILED_ERROR = 0.25, 0.5  # as shares of the motion's s.d.
_LARGE_OFFSET = 0.1  # rad or m
_BORROWED_RATIO = 5.0  # of two stiffnesses, beyond which one cannot vouch for the other


def check_for_fitting(runs: Sequence[Run], names: Sequence[str], source: str) -> None:
    """Raise if the runs are too short or still to identify a servo, or fail `check_commands`."""
    if _is_short(runs):
        raise MotoriumError(
            f"too little data in {source}: a servo fit needs {LEAST_DURATION:g} s without gaps, "
            "and does well with a minute of slow and fast motion"
        )
    if _is_still(runs):
        raise MotoriumError(
            f"nothing moves in {source}, so no servo can be identified; record the robot in motion"
        )
    check_commands(runs, names, source)


def check_commands(runs: Sequence[Run], names: Sequence[str], source: str) -> None:
    """Raise if the commands cannot be the positions that the joints were sent to."""
    if _is_short(runs) or _is_still(runs):
        return
    runs = [run for run in runs if run.duration > 0]
    q, q_des = _about_means([run.q for run in runs]), _about_means([run.q_des for run in runs])
    commanded, moves = (np.ptp(x, axis=0) > _LEAST_TRAVEL for x in (q_des, q))

    def refuse(joints: Mask, problem: str) -> None:
        if joints.any():
            raise MotoriumError(f"in {source}, {problem.format(listing(np.array(names)[joints]))}")

    lively = np.maximum(q.std(axis=0), q_des.std(axis=0)) > 5 * _LEAST_TRAVEL
    refuse(lively & ~moves, "the position of {} stays put under moving commands; " + _IGNORE)
    refuse(lively & ~commanded, "{} moved while its command stayed put; " + _IGNORE)
    gain = q.std(axis=0) / np.maximum(q_des.std(axis=0), 1e-12)
    wrong = lively & ((gain > _MOST_GAIN) | (gain < _LEAST_GAIN))
    refuse(wrong, _other_units(1 / np.median(gain[wrong])) if wrong.any() else "")
    _, dq, _, error = smoothed_motion(runs, np.ones(len(runs)))
    if not np.abs(error).max() > 1e-6:
        raise MotoriumError(
            f"the commands in {source} are a copy of the measured positions; log what was sent"
        )
    # A servo pulls its joint towards the command, so on the whole it does positive work.
    work = np.mean((error - error.mean(axis=0)) * dq, axis=0)
    leads = work < -0.2 * error.std(axis=0) * dq.std(axis=0)
    if leads[moves].mean() > 0.5 if moves.any() else False:
        raise MotoriumError(
            f"in {source} the measured positions lead the commands, so the two seem to be swapped; "
            "exchange q and q_des, or their columns in the layout. If they are not, their clocks "
            "differ"
        )
    opposed = np.sum(q * q_des, axis=0) < -0.8 * np.linalg.norm(q, axis=0) * np.linalg.norm(
        q_des, axis=0
    )
    refuse(lively & opposed, "{} moved against the commands; give both the same direction")


def _is_short(runs: Sequence[Run]) -> bool:
    return sum(run.duration for run in runs) < LEAST_DURATION


def _is_still(runs: Sequence[Run]) -> bool:
    travels = (np.ptp([run.q, run.q_des], axis=1).max() for run in runs if run.duration > 0)
    return max(travels) <= _LEAST_TRAVEL


def check_tracking(log: AnyLog) -> AnyLog:
    """Return a log that has commands and no torque, with a finding if it would stop a servo fit."""
    if not lacks_torque(log) or log.time is None:
        return log
    try:
        recordings = Recordings.of(log, None)
        check_for_fitting(recordings.runs, names_of(log), log.name)
    except MotoriumError as error:
        message = f"{str(error)[0].upper()}{str(error)[1:]}."
        return replace(log, findings=(*log.findings, Finding("commands", "stop", message)))
    return log


def judge(model: ServoModel, runs: Sequence[Run]) -> Verdict:
    """Return the verdict on a model of these runs."""
    names = np.array(model.joint_names)
    motion = np.concatenate([run.q for run in runs]).std(axis=0)
    unexplained = model.replay_error / np.maximum(motion, 0.2 * motion.max())
    failed, doubtful = unexplained > _FAILED_ERROR, unexplained > _DOUBTFUL_ERROR
    reasons = []
    if doubtful.any():
        reasons.append(
            f"No servo explains the motion of {listing(names[doubtful])}: the replay is off by "
            f"{unexplained.max():.0%} of it. Check that the commands are positions in the same "
            "units and column order as the measurements, and that the robot moved freely."
        )
    if (shifted := np.abs(model.parameters["offset"]) > _LARGE_OFFSET).any():
        reasons.append(
            f"The commands of {listing(names[shifted])} have another zero than the positions, or "
            "the robot's file has the wrong zero or mass there."
        )
    if (still := motion < _LEAST_TRAVEL / 4).any():
        reasons.append(f"{listing(names[still])} hardly moved, and took after the other servos.")
    if model.robot is None:
        reasons.append(
            "Without a robot file the links' weight is not modelled, and each stiffness is set to "
            "1; give the robot's URDF or MJCF."
        )
    elif (unfounded := _unfounded_scales(model)).any():
        reasons.append(
            f"The links' weight does not show the stiffness of {listing(names[unfounded])}, so "
            "forces there are a guess. Check that the joints have the order and directions of the "
            "robot's file. If they do, give the stiffness, or say which servos are alike."
        )
    return Verdict("fail" if failed.any() else "doubtful" if reasons else "pass", tuple(reasons))


def _unfounded_scales(model: ServoModel) -> Mask:
    """Return the joints whose borrowed stiffness is near that of no joint that fixes its own."""
    stiffness, borrowed = np.log(model.parameters["stiffness"]), model.scale_is_borrowed
    apart = np.abs(np.subtract.outer(stiffness, stiffness[~borrowed]))
    return np.asarray(apart.min(axis=1, initial=np.inf) > np.log(_BORROWED_RATIO))


_IGNORE = "check its columns, or leave it out with ignore in the layout"


def _about_means(parts: list[Array]) -> Array:
    return np.concatenate([part - part.mean(axis=0) for part in parts])


def _other_units(ratio: float) -> str:
    in_degrees = abs(np.log(ratio) ** 2 / np.log(np.degrees(1.0)) ** 2 - 1) < 0.15
    guess = " One of them seems to be in degrees." if in_degrees else ""
    return (
        f"the commands of {{}} vary {ratio:.3g} times as much as the positions, so they are in "
        f"other units or are not positions.{guess} Give both in radians or metres"
    )
