"""The mode for a problem, which is solved again whenever a target or obstacle is dragged."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from motorium.core import Array, MotoriumError
from motorium.motion import END, PickAndPlace, Plan, Scene, Solution, Timed, collider_of
from motorium.report import charts
from motorium.robot import Robot
from motorium.viewer.app import Polyline, Viewer
from motorium.viewer.ellipsoids import EllipsoidView
from motorium.viewer.handles import Handles
from motorium.viewer.panel import render_macro, status_banner
from motorium.viewer.player import Player
from motorium.viewer.robot_view import RobotView
from motorium.viewer.scene_view import SceneView

POSTURE, MOTION, PICK = "Posture", "Motion", "Pick and place"

Answer = Solution | Plan | PickAndPlace

_SD_CHOICES = {"1 s.d.": 1.0, "2 s.d.": 2.0, "3 s.d.": 3.0, "Hidden": 0.0}
_SMALL = 0.1  # of the robot's size: ellipsoids that its links would hide start at twice the s.d.
_N_ELLIPSOIDS = 21  # along a motion
_N_SAMPLES = 500  # of a motion, for its clearance and the path of a pick and place


class InteractiveSolver(Protocol):
    """Answers a problem with its targets and obstacles where they now are."""

    def solve(self, thorough: bool) -> Answer:
        """Return the answer, or the nearest miss. Unless `thorough`, give up soon."""


@dataclass(frozen=True)
class InteractiveProblem:
    """A problem, with solvers for POSTURE and MOTION, or for PICK; the first is shown first."""

    name: str
    robot: Robot
    start: Array
    tasks: Sequence[Timed]
    scene: Scene | None
    solvers: Mapping[str, InteractiveSolver]
    self_collision: bool


class ProblemMode:
    """Draws the latest `answer` to a problem, with the paths of `frame` and the tasks' frames."""

    def __init__(self, viewer: Viewer, problem: InteractiveProblem, frame: str | None) -> None:
        self.problem, gui, robot = problem, viewer.gui, problem.robot
        named = [getattr(timed.task, "frame", None) for timed in problem.tasks] + [frame]
        self._frames = list(dict.fromkeys(filter(None, named))) or [robot.frame_names[-1]]
        self._robot_view = robot_view = RobotView(viewer, robot)
        self.scene_view = SceneView(
            robot_view, robot_view.extent(problem.start), problem.scene, problem.tasks
        )
        size = self.scene_view.size
        if frame is not None:
            robot_view.draw_axes(frame, size / 12)
        self._path = Polyline(viewer, charts.BLUE, 4.0)
        self._ellipsoids = EllipsoidView(viewer, robot, size)

        gui.add_html(render_macro("note", problem.name, robot.name))
        self._banner = gui.add_html("")
        self._goal = gui.add_dropdown("Solve for", list(problem.solvers))
        self._sds = gui.add_dropdown(
            "Uncertainty", list(_SD_CHOICES), visible=PICK not in problem.solvers
        )
        robot_view.add_controls()
        self.player = Player(viewer, 1.0)
        self._stage = gui.add_html("")
        viewer.on(self._goal.on_update, lambda _: self.request_solve(thorough=True))
        viewer.on(self._sds.on_update, lambda _: self._draw())
        if movables := self.scene_view.movables:
            goals = {timed.task.name for timed in problem.tasks if timed.first == END}
            first = next((k for k, item in enumerate(movables) if item.name in goals), 0)
            with gui.add_folder("Targets and obstacles"):
                self.handles = Handles(viewer, movables, first, self.request_solve)

        self.answer: Answer | None = self._call_solver(thorough=True)
        self._pending_thorough: bool | None = None
        self._time: float | None = None
        self._draw()
        if self._ellipsoids.largest < _SMALL * size:
            self._sds.value = list(_SD_CHOICES)[1]
            self._draw()
        self.advance(0.0)
        extent = robot_view.extent(np.vstack([problem.start, *_postures(self.answer)]))
        viewer.fit_camera(robot_view.floor(problem.start), extent, *self.scene_view.extent)

    def request_solve(self, thorough: bool) -> None:
        """Have the next `advance` solve the problem again."""
        self._pending_thorough = thorough

    def advance(self, elapsed: float) -> None:
        """Solve if anything has moved, and draw the robot at the player's time."""
        if self._pending_thorough is not None:
            thorough, self._pending_thorough = self._pending_thorough, None
            self._solve(thorough=False)
            if thorough and not (self.answer is not None and self.answer.converged):
                self._banner.content = status_banner(
                    False, "Nothing found yet", "Searching further..."
                )
                self._solve(thorough=True)
        answer = self.answer
        time = self.player.advance(elapsed) if _is_motion(answer) else 0.0
        if time != self._time:
            self._time = time
            self.scene_view.set_time(time)
            self._robot_view.set_posture(self._posture_at(time))
            if isinstance(answer, PickAndPlace):
                self._draw_object(answer, time)

    def _posture_at(self, time: float) -> Array:
        if isinstance(answer := self.answer, Solution):
            return answer.q
        return answer(time).q if answer is not None and _is_motion(answer) else self.problem.start

    def _draw_object(self, job: PickAndPlace, time: float) -> None:
        """Draw the object where it is, and name the stage."""
        self.scene_view.carry(job.name, job.object_pose(time) if job else None)
        begun = [stage for stage in job.stages if stage.start <= time]
        self._stage.content = "".join(
            render_macro("note", f"Stage: {x.name}", f"from {x.start:.2f} to {x.end:.2f} s")
            for x in begun[-1:]
        )

    def _solve(self, thorough: bool) -> None:
        try:
            self.answer = self._call_solver(thorough)
        except MotoriumError as error:
            self.answer = None
            self._banner.content = status_banner(False, "It cannot be solved", str(error))
        self._draw()

    def _draw(self) -> None:
        with self._robot_view.viewer.server.atomic():
            self._draw_answer()

    def _call_solver(self, thorough: bool) -> Answer:
        answer = self.problem.solvers[self._goal.value].solve(thorough)
        return answer.attempt if isinstance(answer, Plan) else answer

    def _draw_answer(self) -> None:
        answer, robot = self.answer, self.problem.robot
        met = answer is not None and bool(answer.converged)
        sds = _SD_CHOICES[self._sds.value] * met  # a failure has no meaningful covariance
        self._time, self.player.folder.visible = None, _is_motion(answer)
        self._robot_view.set_failed(not met)
        self._ellipsoids.hide()
        self._path.hide()
        if answer is None:
            return
        self._banner.content = status_banner(met, *self._status_text(answer))
        if isinstance(answer, PickAndPlace):
            if met:
                self.player.resize(answer.duration)
                poses = answer.object_pose(np.linspace(0, answer.duration, _N_SAMPLES))
                self._path.draw(poses[:, :3, 3], charts.BLUE)
        elif isinstance(answer, Plan):
            self.player.resize(answer.duration)
            paths = np.array([robot.pose(answer.q, frame)[:, :3, 3] for frame in self._frames])
            self._path.draw(paths, charts.BLUE if met else charts.RED)
            if sds:
                steps = np.unique(np.linspace(0, len(answer.q) - 1, _N_ELLIPSOIDS).astype(int))
                self._ellipsoids.draw(
                    self._frames, answer.q[steps], sds**2 * answer.covariance[steps]
                )
        elif sds:
            frames = list(dict.fromkeys([*self._frames, *robot.body_names]))
            self._ellipsoids.draw(frames, answer.q[None], sds**2 * answer.covariance[None])

    def _status_text(self, answer: Answer) -> tuple[str, str]:
        problem = self.problem
        if not answer.converged:
            headline = f"No {'posture' if isinstance(answer, Solution) else 'motion'} was found"
            drawn = "start" if isinstance(answer, PickAndPlace) else "nearest miss"
            return headline, f"Reason: {answer.reason}. The {drawn} is drawn in red."
        if not isinstance(answer, Solution):
            headline = f"The motion takes {answer.duration:.3g} s"
            return headline, _clearance_text(least_clearance(answer))
        collider = collider_of(problem.scene, problem.robot, problem.self_collision)
        detail = _clearance_text(float(collider.clearance(answer.q, 0.0)) if collider else math.inf)
        if any(timed.last < END for timed in problem.tasks):
            detail += " Tasks that are over before the end are left out."
        return "Every required task is met", detail


def least_clearance(motion: Plan | PickAndPlace) -> float:
    """Return a converged motion's least clearance [m], erring low.

    Between samples it is taken to dip by as much as it changes from one of them to the next.
    """
    start = motion.time[0] if isinstance(motion, Plan) else motion.stages[0].start
    time = start + np.linspace(0, motion.duration, _N_SAMPLES)
    gaps = np.asarray(motion.clearance(time))
    if not np.isfinite(gaps).all():
        return float(gaps.min())
    return max(float((gaps - np.abs(np.gradient(gaps))).min()), 0.0)


def _clearance_text(clearance: float) -> str:
    if math.isinf(clearance):
        return "Nothing is checked for collision."
    millimetres = math.floor(1e4 * clearance) / 10
    return f"The clearance is at least {millimetres:g} mm." if millimetres else "Nothing collides."


def _is_motion(answer: Answer | None) -> bool:
    """Return whether there is something to play. A pick and place that failed has no motion."""
    return isinstance(answer, Plan) or (isinstance(answer, PickAndPlace) and answer.converged)


def _postures(answer: Answer) -> list[Array]:
    """Return arrays of postures that span an answer."""
    if isinstance(answer, PickAndPlace):
        return [answer(stage.end).q for stage in answer.stages]
    return [answer.q]
