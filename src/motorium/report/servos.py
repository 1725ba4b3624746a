"""A servo model's parameters, and real against simulated motion."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from motorium.core import BAND_SDS, Array, Prediction
from motorium.dynamics import Run, ServoModel
from motorium.report import charts
from motorium.report.charts import Panel
from motorium.report.document import Section, Table, format_value
from motorium.report.parameters import with_interval

_HEADINGS = {
    "stiffness": "Stiffness [N m/rad]",
    "viscous": "Damping [N m s/rad]",
    "rotor_inertia": "Rotor inertia [kg m²]",
    "coulomb": "Coulomb friction [N m]",
    "delay": "Delay [s]",
    "quadratic": "Quadratic damping [N m s²/rad²]",
    "motor_friction": "Friction per motor torque",
    "load_friction": "Friction per load torque",
    "offset": "Command offset [rad]",
    "torque_limit": "Torque limit [N m]",
    "speed_limit": "Speed limit [rad/s]",
}


class Replay(NamedTuple):
    """One log's real and simulated motion; arrays are (n_rows, n) [rad or m].

    Attributes:
        before: the motion of the robot's file with its own position actuators, or None if it has
            none. The commands then stand for the usual assumption, a perfect servo.
    """

    name: str
    time: Array
    q: Array
    q_des: Array
    after: Prediction
    before: Array | None

    @classmethod
    def of(cls, name: str, model: ServoModel, runs: list[Run], before: Array | None) -> "Replay":
        """Return the model's replay of a log's runs."""
        time, q, q_des = (np.concatenate([run[k] for run in runs]) for k in range(3))
        mean = model.simulate(runs)
        return cls(name, time, q, q_des, Prediction(mean, model.band.variance(runs, mean)), before)

    @property
    def label_before(self) -> str:
        """What the motion before the fit is."""
        return "the commands" if self.before is None else "the robot's file"

    @property
    def errors(self) -> Array:
        """(2, n_rows, n) simulated less measured positions, before the fit and after it."""
        return (
            np.array([self.q_des if self.before is None else self.before, self.after.mean]) - self.q
        )


def position_units(model: ServoModel) -> tuple[list[str], Array]:
    """Return the unit in which each joint's position is shown, and how many make a rad or m."""
    slides = np.zeros(model.n_joints, bool) if model.robot is None else model.robot.prismatic
    return np.where(slides, "mm", "deg").tolist(), np.where(slides, 1000.0, np.degrees(1.0))


def servo_table(model: ServoModel) -> Table:
    """Return a row for each parameter that the servos have, with 95% intervals."""
    values, sd = model.parameters, model.parameters_sd
    rows = [
        [_HEADINGS[name], *map(_interval, values[name], sd[name])]
        for name, present in zip(values, map(np.any, model.present.T), strict=True)
        if present
    ]
    return Table(("Parameter", *model.joint_names), rows)


def error_table(model: ServoModel, replays: Sequence[Replay]) -> Table:
    """Return each joint's RMS error before and after the fit, and its band's coverage."""
    units, factors = position_units(model)
    errors = np.concatenate([replay.errors for replay in replays], axis=1)
    before, after = factors * np.sqrt(np.mean(errors**2, axis=1))
    inside = np.concatenate([x.after.covers(x.q) for x in replays]).mean(axis=0)
    return Table.of(
        {"Joint": model.joint_names, "Unit": units, "RMS error of the model": after}
        | {f"Of {replays[0].label_before}": before}
        | {"Inside 95% band": [f"{share:.1%}" for share in inside]}
    )


def replay_section(model: ServoModel, replay: Replay) -> Section:
    """Return each joint's position beside its error, before the fit and after it."""
    parts, x, (before, after) = [], replay.time, replay.errors
    for j, (name, unit, factor) in enumerate(
        zip(model.joint_names, *position_units(model), strict=True)
    ):
        margin = factor * BAND_SDS * np.sqrt(replay.after.variance[:, j])
        positions = [
            charts.line("commanded", x, factor * replay.q_des[:, j], charts.GREY, 0.8),
            charts.line("measured", x, factor * replay.q[:, j], charts.ORANGE, 2.2),
            charts.line("model", x, factor * replay.after.mean[:, j], width=1.0),
        ]
        label = "commanded" if replay.before is None else "robot's file"
        errors = [
            charts.band("95% band", x, -margin, margin),
            charts.line(label, x, factor * before[:, j], charts.GREY, 0.8),
            charts.line("model", x, factor * after[:, j], width=1.0),
        ]
        parts += [Panel(name, unit, positions), Panel(f"{name}, less measured", unit, errors)]
    return Section(f"Replay of {replay.name}", [charts.panels(parts, charts.LOG_CLOCK, columns=2)])


def _interval(value: float, sd: float) -> str:
    return with_interval(value, sd) if sd > 0 and np.isfinite(value + sd) else format_value(value)
