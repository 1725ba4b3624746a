"""What `plan` and `excite` share: sampling a motion, writing it, and saying when that failed."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from motorium.core import Array, MotoriumError, PathLike, atomic_write, listing
from motorium.logs import write_csv
from motorium.motion import Excitation, PickAndPlace, Plan, Torques
from motorium.report import SampledMotion, format_value
from motorium.workflows.problem import LoadedProblem, read_problem

MAX_ROWS = 2_000_000

_BASE_Q = ("x", "y", "z", "qw", "qx", "qy", "qz")
_BASE_DQ = ("x", "y", "z", "rx", "ry", "rz")


def read_motion_problem(path: PathLike, output: PathLike) -> LoadedProblem:
    """Return a problem whose motion is to be run, and so must start where the robot stands."""
    problem = read_problem(path)
    given, names = problem.keys.start, problem.robot.joint_names
    missing = [] if isinstance(given, list | str) else [x for x in names if x not in (given or {})]
    if missing:
        raise MotoriumError(
            f"{path}: start: give the position in which the robot stands, for {listing(missing)}"
        )
    for name in problem.keys.files():
        if (Path(path).parent / name).resolve() == Path(output).resolve():
            raise MotoriumError(f"writing {output} would replace {name}; choose another name")
    return problem


def sample_motion(
    motion: Plan | PickAndPlace | Excitation, rate: float, torques: Torques | None
) -> SampledMotion:
    """Return the motion at `rate` [Hz], up to the first sample at which it has come to rest."""
    count = math.ceil(motion.duration * rate * (1 - 1e-12)) + 1
    if count > MAX_ROWS:
        raise MotoriumError(f"rate: {rate:g} Hz gives {count} rows; the most is {MAX_ROWS}")
    robot, time = motion.robot, np.arange(count) / rate
    q, dq, ddq = motion(time)
    elapsed = np.diff(time, prepend=-np.inf)
    tau = None if torques is None else torques.at(np.array([q, dq, ddq]), elapsed)
    gaps = np.asarray(motion.clearance(time))
    clearance = gaps if np.isfinite(gaps).all() else None
    return SampledMotion(robot, motion.limits, time, q, dq, ddq, tau, clearance)


def write_motion(
    path: PathLike,
    motion: Plan | PickAndPlace | Excitation,
    samples: SampledMotion,
    with_torque: bool,
    **more: Array,
) -> None:
    """Write a motion as a `JointTrajectory` if the path's suffix asks for one, or else as CSV."""
    if not _is_message(path):
        _write_samples(path, samples, with_torque, **more)
        return
    import yaml

    message = motion.joint_trajectory()
    as_json = Path(path).suffix.lower() == ".json"
    text = json.dumps(message) if as_json else yaml.safe_dump(message, default_flow_style=None)
    with atomic_write(path) as file:
        file.write(text.encode())


def _write_samples(
    path: PathLike, samples: SampledMotion, with_torque: bool, **more: Array
) -> None:
    """Write a motion as the plain CSV. A floating base comes first, as `base_x` and so on."""
    robot, columns = samples.robot, {"time": samples.time}
    for signal in ("q", "dq", "ddq", "tau")[: 3 + with_torque]:
        base = (_BASE_Q if signal == "q" else _BASE_DQ) * robot.floating_base
        names = [f"{signal}_{x}" for x in (*(f"base_{axis}" for axis in base), *robot.joint_names)]
        columns |= zip(names, getattr(samples, signal).T, strict=True)
    write_csv(path, columns | more)


def motion_facts(samples: SampledMotion) -> dict[str, Any]:
    """Return a motion's figures for programs."""
    return {
        "joints": samples.robot.joint_names,
        "start": samples.q[0],
        "end": samples.q[-1],
        "limits_used": {kind: np.abs(shares).max(axis=0) for kind, shares in samples.used.items()},
        "clearance": None if samples.clearance is None else samples.clearance.min(),
    }


def written_message(samples: SampledMotion, rate: float, output: PathLike) -> str:
    """Return the sentences that say where a motion went, and how near it comes to anything."""
    text = f"It is written to {output}, in {len(samples.time)} rows at {rate:g} Hz."
    if _is_message(output):
        text = f"It is written to {output}, as a JointTrajectory."
    if samples.clearance is None:
        return text
    least = format_value(samples.clearance.min())
    return f"{text} Sampled at {rate:g} Hz, its least clearance is {least} m."


def not_written_message(output: PathLike) -> str:
    """Return the message for a failure, with a warning if an older file is at `output`."""
    older = f" {output} is an older file, not a result of this run: do not run it."
    return "No trajectory was written." + older * Path(output).exists()


@contextmanager
def noting_unwritten(output: PathLike) -> Iterator[None]:
    """Add to any error inside the block that `output` was not written."""
    try:
        yield
    except MotoriumError as error:
        raise MotoriumError(f"{str(error).rstrip('.')}. {not_written_message(output)}") from None


def _is_message(path: PathLike) -> bool:
    return Path(path).suffix.lower() in (".json", ".yaml", ".yml")
