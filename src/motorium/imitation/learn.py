"""Learning a potential: check the demonstrations, choose the evidence, say what is left open."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from motorium.core.arrays import Array, as_count
from motorium.core.errors import MotoriumError, listing, unknown_name
from motorium.core.progress import report_step
from motorium.core.threads import single_threaded
from motorium.imitation import alignment, circling
from motorium.imitation.coverage import Coverage
from motorium.imitation.demos import checked_demos
from motorium.imitation.direct import fit_direct
from motorium.imitation.fit import Fit
from motorium.imitation.freedom import TASK_ROWS, Freedom
from motorium.imitation.held import approach, fit_held
from motorium.imitation.notes import notes_on
from motorium.imitation.potential import Potential
from motorium.imitation.samples import Samples, postures_of, samples_of
from motorium.logs.log import Log
from motorium.robot.robot import Robot

METHODS = ("auto", "direct", "held", "alignment")

_STILL = 1e-6  # rad or m: the range of a joint that never moved
_CLEAR, _GOOD, _POOR = 0.01, 0.05, 0.5  # held-out errors of a descent
_LEAST_FREE = 0.01  # of the speed: less free motion than this is the error of the Jacobian
_APPROACHES = 0.4  # see `approach`


class Lesson(NamedTuple):
    """A potential and what it was learned from.

    Attributes:
        samples: without their task motion.
        errors: (n_demos,) like the potential's `held_out_error`; NaN for one that was discarded.
        distances: (n_demos,) for held postures, the held-out mean distance to the minimum.
    """

    potential: Potential
    logs: list[Log]
    samples: Samples
    errors: Array
    distances: Array | None = None


def learn_potential(
    demos: Iterable[Log],
    *,
    robot: Robot | None = None,
    frame: str | Sequence[str] | None = None,
    task: str | None = None,
    method: str = "auto",
    width: str = "narrow",
    seed: int = 0,
) -> Potential:
    """Return the potential behind demonstrations whose constraints are unknown and may change.

    Args:
        demos: two or more logs of the same joints. Velocity is optional.
        robot: gives the joints their names and order.
        frame: the robot's frame, or frames, that carried out a task. That motion is taken out.
        task: whether it set the frame's "pose" or only its "position". By default the data says.
        method: "direct" fits the slopes that the motion descends, and "held" the postures that it
            keeps to; "auto" takes whichever the data shows. "alignment" is the chapter's method.
        width: of alignment's kernel: "narrow", "medium" or "wide".
        seed: of alignment's LWPR.
    """
    return study(
        demos, robot=robot, frame=frame, task=task, method=method, width=width, seed=seed
    ).potential


@single_threaded
def study(
    demos: Iterable[Log],
    *,
    robot: Robot | None = None,
    frame: str | Sequence[str] | None = None,
    task: str | None = None,
    method: str = "auto",
    width: str = "narrow",
    seed: int = 0,
) -> Lesson:
    """Do as `learn_potential`, and keep what a report needs."""
    for kind, name, known in ("method", method, METHODS), ("width", width, alignment.WIDTHS):
        if name not in known:
            raise unknown_name(kind, name, known)
    logs, robot = checked_demos(demos, robot)
    static = method == "held" and any(log.time is None for log in logs)
    samples = postures_of(logs) if static else samples_of(logs)
    freedoms = _freedoms(samples, robot, frame, task)
    report_step("Fitting the potential")
    if method == "held":
        lesson = _held(logs, samples, freedoms[0])
    elif method == "alignment":
        lesson = _aligned(logs, samples, freedoms[0], width, as_count("seed", seed, 0))
    else:
        lesson = _descended(logs, samples, freedoms, may_hold=method == "auto")
    notes = notes_on(lesson.potential, lesson.errors)
    for note in notes:
        logging.getLogger("motorium").warning("%s", note)
    return lesson._replace(potential=replace(lesson.potential, notes=notes))


def _freedoms(
    samples: Samples, robot: Robot | None, frame: str | Sequence[str] | None, task: str | None
) -> Sequence[Freedom | None]:
    """Return the null spaces that the demonstrator may have had, the smallest first."""
    if task not in (None, *TASK_ROWS):
        raise unknown_name("task", task, TASK_ROWS)
    frames = [frame] if isinstance(frame, str) else list(frame or ())
    if not frames and task is None:
        return [None]
    if robot is None or not frames:
        raise MotoriumError("taking out task motion needs both the robot and the task's frame")
    possible = [Freedom(robot, frames, each) for each in TASK_ROWS if task in (None, each)]
    if freedoms := [freedom for freedom in possible if freedom.exists(samples)]:
        return freedoms
    raise MotoriumError(
        f"the {possible[-1].task} of {listing(frames)} fixes every joint of {robot.name}, so no "
        "motion is left to show a preference; name a smaller task, or no frame"
    )


def _descended(
    logs: list[Log], samples: Samples, freedoms: Sequence[Freedom | None], may_hold: bool
) -> Lesson:
    """Return the direct fit, or the held postures if they are the better evidence."""
    _require_motion(logs)
    may_hold = may_hold and freedoms[0] is not None
    if not (found := _best_descent(samples, freedoms)):
        if may_hold:
            return _held(logs, samples, freedoms[0])
        raise MotoriumError('all the motion is task motion; try method="held"')
    fit, free, freedom = found
    if circling.rotates(fit, free):
        raise MotoriumError(
            "the demonstrated policy circles, so it has no potential. If that is task motion, "
            "give the robot and the task's frame"
        )
    descends = circling.falls(fit, free)
    if may_hold and not (descends and _is_descent(fit, free, freedom)):
        return _held(logs, samples, freedoms[0])
    if not descends:
        raise MotoriumError(
            "no potential falls along these demonstrations: the policy circles, or they are too "
            "few to agree, or they carry task motion, which the robot and its frame would remove"
        )
    return _lesson(logs, free, fit, "direct", freedom)


def _is_descent(fit: Fit, free: Samples, freedom: Freedom | None) -> bool:
    """Return whether free motion heads for a posture, rather than merely repeats with the task."""
    return fit.error < _CLEAR or (fit.error < _POOR and approach(free, freedom) > _APPROACHES)


def _best_descent(
    samples: Samples, freedoms: Sequence[Freedom | None]
) -> tuple[Fit, Samples, Freedom | None] | None:
    """Fit in each null space that has motion. A larger one shows more, unless it is task motion."""
    best = None
    for freedom in freedoms:
        free = samples if freedom is None else freedom.part_of(samples)
        if free.speed.sum() <= _LEAST_FREE * samples.speed.sum():
            continue
        fit = fit_direct(free)
        if best is None or fit.error < min(_GOOD, 3 * best[0].error + 1e-4):
            best = fit, free, freedom
    return best


def _held(logs: list[Log], samples: Samples, freedom: Freedom | None) -> Lesson:
    fit, distances = fit_held(samples, freedom)
    lesson = _lesson(logs, samples, fit, "held", freedom)
    # Keeping still in a direction is itself the evidence here.
    coverage = replace(lesson.potential.coverage, unseen=np.empty((0, samples.q.shape[1])))
    potential = replace(lesson.potential, coverage=coverage)
    return lesson._replace(potential=potential, distances=distances)


def _aligned(
    logs: list[Log], samples: Samples, freedom: Freedom | None, width: str, seed: int
) -> Lesson:
    """Return the chapter's potential, with a copy in the form that IK and the planner take."""
    _require_motion(logs)
    free = samples if freedom is None else freedom.part_of(samples)
    *_, kept, model = alignment.align(free, width, seed)
    if kept.sum() < 2:
        raise MotoriumError(f"no two demonstrations meet within the {width} kernel; widen it")
    used = replace(free, demo=np.cumsum(kept)[free.demo] - 1)[kept[free.demo]]
    gradient = model.jacobian(used.q)
    misses = np.einsum("ij,ij->i", gradient, used.velocity) - used.slope
    squares, sizes = (used.totals(x**2) for x in (misses, used.slope))
    errors = np.full(len(kept), np.nan)
    errors[kept] = squares / sizes.mean()
    lesson = _lesson(
        logs, used, fit_direct(replace(used, velocity=-gradient)), "alignment", freedom
    )
    potential = replace(lesson.potential, lwpr=model, held_out_error=float(np.nanmean(errors)))
    return Lesson(potential, logs, free, errors)


def _lesson(
    logs: list[Log], samples: Samples, fit: Fit, method: str, freedom: Freedom | None
) -> Lesson:
    task = None if freedom is None else freedom.task
    potential = Potential(fit, Coverage.of(samples), logs[0].joint_names, method, task, fit.error)
    return Lesson(potential, logs, samples, fit.errors / fit.sizes.mean())


def _require_motion(logs: list[Log]) -> None:
    if (moving := sum(np.ptp(log.q, axis=0).max() > _STILL for log in logs)) < 2:
        raise MotoriumError(
            f"{moving} of the {len(logs)} demonstrations show motion, and at least two must. "
            'If the postures themselves are what is preferred, use method="held"'
        )
