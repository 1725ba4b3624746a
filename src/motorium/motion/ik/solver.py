"""Everything that the IK kernels work on. Each thread needs its own."""

from typing import Any, NamedTuple

import numpy as np

from motorium.core.arrays import Array, as_each, as_finite, as_floats
from motorium.core.errors import MotoriumError
from motorium.learn import basis
from motorium.motion.ik.gaussian import Belief, new_belief
from motorium.motion.ik.program import Program, new_program
from motorium.motion.tasks.layout import Records
from motorium.motion.tasks.stack import Stack
from motorium.robot.packed import HINGE, Bodies
from motorium.robot.robot import Robot

# For a joint that has no velocity limit [rad/s, m/s]. A floating base has none.
DEFAULT_TURN_SPEED, DEFAULT_SLIDE_SPEED = 2.0, 0.5

MOST_PAIRS = 48  # only so many of the nearest pairs of spheres bound one step

# One for each entry of dq.
JOINT = np.dtype(
    [
        *((name, np.float64) for name in ("lower", "upper", "velocity", "acceleration")),
        ("speed", np.float64),  # over the last step
        ("last", np.float64),  # the step before
        ("behind", np.float64),  # how far it is from where the last targets wanted it
        *((name, np.float64) for name in ("floor", "ceiling")),  # what position limits allow
        *((name, np.float64) for name in ("low", "high")),  # what all limits allow
        ("wraps", np.bool_),  # whether a whole turn changes nothing
    ],
    align=True,
)

SETTINGS = np.dtype(
    [
        ("n_levels", np.int64),
        ("n_pairs", np.int64),  # rows of collision that are in use
        ("damping", np.float64),
        ("caution", np.float64),  # a factor on it, which grows while steps turn back
        ("margin", np.float64),  # that is kept from obstacles
    ],
    align=True,
)


class Solver(NamedTuple):
    """The arrays of a `Stack` and of its robot, the prior, and scratch."""

    bodies: Bodies
    tasks: Records
    rows: Records
    bend: Array
    bend_before: Array  # (n_levels + 1, nv) the largest among the rows before each level
    values: Array
    last_values: Array  # at the step before
    weights: Array
    joints: Records
    settings: Records  # (1,)
    metric: Array  # (nv, nv)
    potential: Array  # packed as in `learn.basis`, or empty
    q: Array  # where the rest holds
    error: Array
    jacobian: Array  # the tasks' rows and then the pairs'; it is `program.normals`
    approach: Array  # (MOST_PAIRS,) how much nearer a step may bring each pair
    step: Array  # (nv,) the result
    trial: Array  # (nv,)
    stiffness: Array  # (3, nv) the damping of leading rows, of the others, and of earlier levels
    work: Array
    bases: Array
    belief: Belief
    program: Program


def new_solver(stack: Stack, metric: Array, potential: Array, damping: float) -> Solver:
    """Return a solver that shares the stack's `values` and `weights`."""
    robot, rows = stack.robot, stack.rows
    n, n_rows = robot.nv, len(rows)
    n_soft = MOST_PAIRS + np.count_nonzero(rows["low"] < rows["high"])
    program = new_program(n, n_rows + MOST_PAIRS, int(n_soft))
    levels = range(rows["level"].max() + 2)
    earlier = [stack.bend[rows["level"] < k].max(axis=0, initial=0.0) for k in levels]
    settings = np.array([(levels[-1], 0, damping, 1.0, 0.0)], SETTINGS)
    return Solver(
        *(
            robot.packed,
            stack.records,
            rows,
            stack.bend,
            np.array(earlier),
            stack.values,
            stack.values.copy(),
            stack.weights,
        ),
        *(_joints(stack, len(potential) > 0), settings, metric, potential),
        *(np.zeros(robot.nq), np.zeros(n_rows), program.normals),
        *(np.zeros(MOST_PAIRS), np.zeros(n), np.zeros(n), np.zeros((3, n)), robot.workspace()),
        basis.scratch_for(potential) if len(potential) else np.empty(0),
        *(new_belief(n), program),
    )


def as_metric(robot: Robot, metric: Any) -> Array:
    """Return a positive definite (nv, nv) matrix from one, its diagonal, or a number."""
    given = as_floats("metric", metric)
    if given.ndim < 2:
        given = np.diag(as_each("metric", given, robot.nv))
    matrix = as_finite("metric", given, (robot.nv, robot.nv))
    if not np.allclose(matrix, matrix.T) or np.linalg.eigvalsh(matrix)[0] <= 0:
        raise MotoriumError(
            "metric must be above zero or, as a matrix, symmetric positive definite"
        )
    return (matrix + matrix.T) / 2


def as_potential(robot: Robot, potential: Any) -> Array:
    """Return the packed array of a potential over the robot's joints; empty for None."""
    if potential is None:
        return np.empty(0)
    if not hasattr(potential, "packed"):
        raise MotoriumError(f"potential is {potential!r}; make one with learn_potential")
    names = robot.joint_names
    packed = potential.packed_for(names) if hasattr(potential, "packed_for") else potential.packed
    return basis.checked("the potential", packed, len(names))


def _joints(stack: Stack, has_potential: bool) -> Records:
    robot, limits = stack.robot, stack.robot.limits
    joints = np.zeros(robot.nv, JOINT)
    own = joints[robot.nv - len(robot.joint_names) :]
    for name in ("lower", "upper", "velocity", "acceleration"):
        joints[name] = -np.inf if name == "lower" else np.inf
        own[name] = getattr(limits, name)
    default = np.where(robot.prismatic, DEFAULT_SLIDE_SPEED, DEFAULT_TURN_SPEED)
    own["velocity"] = np.where(np.isfinite(limits.velocity), limits.velocity, default)
    own["wraps"] = not (has_potential or stack.external)
    bodies = robot.packed[1:]
    uneven = (bodies["kind"] != HINGE) | (np.abs(bodies["multiplier"]) != 1)
    joints["wraps"][bodies["column"][uneven]] = False
    for row in stack.rows[~stack.bend.any(axis=1)]:
        joints["wraps"][row["start"] : row["stop"]] = False
    return joints
