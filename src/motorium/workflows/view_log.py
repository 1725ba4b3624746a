"""Computing the predictions, contexts, payloads and forces along a log, ahead of its playback."""

from dataclasses import dataclass, replace
from itertools import pairwise, repeat
from pathlib import Path
from typing import Self

import numpy as np

from motorium.context import Bank
from motorium.core import Array, MotoriumError, PathLike, Prediction, listing, report_step
from motorium.dynamics import Dynamics, ServoModel, batches
from motorium.identify import guard, guard_comparison
from motorium.logs import GAP_SECONDS, Log, names_of, read_log, robot_for, stretches, usual_step
from motorium.payload import Augmented, PayloadFilter
from motorium.robot import BASE_NQ, Robot
from motorium.viewer import AnnotatedRecording, ContextHistory, LoadHistory, WrenchHistory
from motorium.workflows.loading import load, select_model

_MAX_LOAD_ESTIMATES = 20_000  # that are kept of one log
_POSITIONS_LAYOUT = {"columns": {"time": "time", "q": "q_*"}}
_AT_ORIGIN = (0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0)


@dataclass(frozen=True)
class SavedModels:
    """What a saved file holds, and the `context` that was picked from it."""

    path: Path
    saved: Dynamics | ServoModel | Augmented | Bank
    context: str | None

    @classmethod
    def read(cls, path: Path, context: str | None) -> Self:
        """Return the models in a file, after checking that it holds any."""
        saved = load(path)
        if not isinstance(saved, ServoModel | Augmented | Bank):
            saved = select_model(saved, path, context)
        models = cls(path, saved, context)
        if context is not None:
            models.chosen()  # raises for an unknown context
        return models

    @property
    def nominal(self) -> Robot | None:
        """The robot that they were fitted with."""
        return (self.saved if isinstance(self.saved, ServoModel) else self.shared).nominal

    @property
    def shared(self) -> Dynamics:
        """A model with the joints and set-up that they all have."""
        return self.saved.shared if isinstance(self.saved, Bank) else self.chosen()

    def chosen(self) -> Dynamics:
        """Return the one model, or the context's."""
        plain = self.saved.model if isinstance(self.saved, Augmented) else self.saved
        return select_model(plain, self.path, self.context)

    def baseline(self) -> tuple[Dynamics, str | None]:
        """Return the model to weigh with, and its context: in a bank, by default the first."""
        if not isinstance(self.saved, Bank):
            return self.chosen(), None
        name = self.context or self.saved.names[0]
        return self.saved[name], name


def read_recording(
    path: Path,
    layout: PathLike | None,
    robot: Robot,
    models: SavedModels | None,
    frame: str | None,
    has_base: bool = False,
    force_frame: str | None = None,
) -> AnnotatedRecording:
    """Return a log for `robot` to play, with any models' estimates, and the load at `frame`.

    `has_base` says that the file holds the pose of a floating base. The outside wrench is estimated
    at any `force_frame`.
    """
    report_step(f"Reading {path}")
    if robot.floating_base and models is None:
        return _read_floating_base(path, layout, robot, has_base)
    log = read_log(path, robot=models.nominal or robot if models else robot, layout=layout)
    robot, motion = robot_for(robot, log)
    recording = AnnotatedRecording(
        log.name,
        robot,
        playback_times(log),
        motion.q,
        names_of(motion),
        motion.tau,
        stamps=log.time,
    )
    if models is None:
        return recording
    if force_frame is not None:
        history = _wrench_history(models.chosen(), log, force_frame)
        recording = replace(recording, wrench_history=history)
    if isinstance(servos := models.saved, ServoModel):
        return _with_replay(replace(recording, tau=None), log, servos)
    recording = _with_estimates(recording, log, models, frame)
    if log.q_des is not None and models.shared.servos is not None:
        return _with_replay(recording, log, models.shared.servos)
    return recording


def _wrench_history(model: Dynamics, log: Log, frame: str) -> WrenchHistory:
    from motorium.workflows.force import estimate_forces

    report_step("Estimating forces")
    forces = estimate_forces(model, guard(model.align(log), model), frame)
    return WrenchHistory(frame, Prediction(forces.wrench, forces.sd**2), forces.contact > 0)


def _with_replay(recording: AnnotatedRecording, log: Log, model: ServoModel) -> AnnotatedRecording:
    if unknown := set(model.joint_names) - set(recording.robot.joint_names):
        raise MotoriumError(
            f"the robot lacks the model's {listing(sorted(unknown))}; give the robot's file that "
            "has those joints"
        )
    report_step("Simulating")
    return replace(recording, joints=model.joint_names, replayed=model.replay(log))


def playback_times(log: Log) -> Array:
    """Return a time for each row that rises from 0 [s]. Static poses take a second each."""
    if log.time is None:
        return np.arange(len(log), dtype=float)
    steps = np.diff(log.time, prepend=log.time[0])
    restarts = np.where(steps < -GAP_SECONDS, GAP_SECONDS - steps, 0.0)
    return np.maximum.accumulate(log.time - log.time[0] + np.cumsum(restarts))


def _read_floating_base(
    path: Path, layout: PathLike | None, robot: Robot, has_base: bool
) -> AnnotatedRecording:
    """Return a floating robot's motion. A base that the file leaves out stays at the origin."""
    if has_base:
        whole = read_log(path, layout=layout or _POSITIONS_LAYOUT)
        base, names = whole.q[:, :BASE_NQ], names_of(whole)[BASE_NQ:]
        joints = Log(whole.time, whole.q[:, BASE_NQ:], joint_names=names, name=whole.name)
        log = read_log(joints, robot=robot)
    else:
        log = read_log(path, robot=robot, layout=layout)
        base = np.tile(_AT_ORIGIN, (len(log), 1))
    names = names_of(log)
    q = np.hstack([base, log.q])
    return AnnotatedRecording(log.name, robot.select(names), playback_times(log), q, names, log.tau)


def _with_estimates(
    recording: AnnotatedRecording, log: Log, models: SavedModels, frame: str | None
) -> AnnotatedRecording:
    shared, saved = models.shared, models.saved
    log = shared.align(log)
    if log.tau is not None:
        log = guard_comparison(log, shared)
    load_history = contexts = None
    if frame is not None and log.tau is not None:
        model, context = models.baseline()
        augmented = Augmented.of(saved if isinstance(saved, Augmented) else model, frame)
        report_step("Weighing")
        load_history = weigh_causally(augmented, guard(log, shared), recording.time)
        load_history = load_history._replace(context=context)
    if isinstance(saved, Bank) and log.tau is not None:
        report_step("Recognising")
        contexts = ContextHistory(saved.names, saved.infer(log))
    report_step("Predicting")
    if isinstance(saved, Bank) and contexts is not None and models.context is None:
        predicted = _predict_in_likeliest_context(saved, log, contexts.probabilities)
    else:
        predicted = models.chosen().predict(log)
    return replace(
        recording,
        joints=names_of(log),
        tau=log.tau,
        predicted=predicted,
        contexts=contexts,
        load_history=load_history,
    )


def _predict_in_likeliest_context(bank: Bank, log: Log, probabilities: Array) -> Prediction:
    """Return each row's torque under its likeliest context, differentiating the log only once."""
    labels = probabilities.argmax(axis=1)
    equations = {label: bank[label].equation for label in np.unique(labels).tolist()}
    out = Prediction(np.empty(log.q.shape), np.empty(log.q.shape))
    for rows, motion in bank.shared.motion_along(log):
        for label in np.unique(labels[rows]).tolist():
            in_context = labels[rows] == label
            selected = batches.Motion(*(part[in_context] for part in motion))
            prediction = batches.predict(equations[label], selected)[0]
            out.mean[rows][in_context], out.variance[rows][in_context] = prediction
    return out


def weigh_causally(augmented: Augmented, log: Log, clock: Array) -> LoadHistory:
    """Return what a `PayloadFilter` estimates along an aligned log, on its `clock` [s]."""
    assert log.tau is not None
    dt = usual_step(log)
    payload_filter = PayloadFilter(augmented, dt=dt)
    times, loads, spacing = [0.0], [payload_filter.load], len(log) * dt / _MAX_LOAD_ESTIMATES
    for start, stop in pairwise(stretches(log)):
        stamps = clock[start:stop]
        ticks = np.arange(stamps[0], stamps[-1] + dt / 2, dt)
        q, tau = (_resample(x[start:stop], stamps, ticks) for x in (log.q, log.tau))
        dq = repeat(None) if log.dq is None else _resample(log.dq[start:stop], stamps, ticks)
        payload_filter.reset()
        for time, estimate in zip(
            ticks.tolist(), map(payload_filter.update, q, dq, tau), strict=True
        ):
            if estimate is not loads[-1] and time >= times[-1] + spacing:
                times.append(time)
                loads.append(estimate)
    return LoadHistory(np.array(times), loads)


def _resample(signal: Array, stamps: Array, ticks: Array) -> Array:
    return np.column_stack([np.interp(ticks, stamps, column) for column in signal.T])
