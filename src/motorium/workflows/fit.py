"""The `fit` and `predict` commands: logs to a saved model, and a model to torques."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from motorium.core import Array, MotoriumError, PathLike, report_step, single_threaded
from motorium.dynamics import Estimates, ServoModel
from motorium.identify import (
    Fit,
    baseline_predictions,
    guard_comparison,
    identify,
    lacks_torque,
    left_undetermined,
    with_servos,
)
from motorium.logs import Log, LogNote, log_columns, read_log, write_csv
from motorium.report import Section, Table, charts, format_value, servo_table, torque_unit
from motorium.report import dynamics as sections
from motorium.report import parameters as parameter_sections
from motorium.workflows.batch import log_readers
from motorium.workflows.loading import load_any_model, load_dynamics, load_robot, named_learner
from motorium.workflows.outcome import CommandOutcome, logs_section
from motorium.workflows.servos import fit_servo_logs, servo_facts
from motorium.workflows.workers import workers

_METHOD_LABELS = {
    "motorium": "motorium",
    "least_squares": "Least squares",
    "robot_file": "Robot file",
}
_NO_PARAMETERS = CommandOutcome(
    "", ["The model is a learner, so it has no masses or friction to report."], {}, list
)


def fit_files(
    paths: Sequence[PathLike],
    output: PathLike,
    *,
    robot: PathLike | None = None,
    layout: PathLike | None = None,
    start: PathLike | None = None,
    context: str | None = None,
    learner: str | None = None,
    stiffness: Sequence[str] = (),
    alike: Sequence[str] = (),
    seed: int = 0,
    jobs: int = 1,
    scheduler: str | None = None,
) -> CommandOutcome:
    """Fit a model to log files and save it to `output`. It goes on from any model at `start`."""
    if start is None and context is not None:
        raise MotoriumError("--context picks a model from the bank given with --from; give both")
    make = named_learner(learner, seed)
    earlier = None if start is None else load_any_model(start, context)
    loaded = None if robot is None else load_robot(robot)
    read_first, *others = log_readers(
        paths, loaded or (earlier.nominal if earlier else None), layout
    )
    with workers(jobs, scheduler) as parallel_map:
        report_step(f"Reading log 1 of {len(paths)}")
        first = read_first()

        def read_all() -> list[Log]:
            return [first, *parallel_map(operator.call, others)]

        if isinstance(earlier, ServoModel) or (
            earlier is None and not make and lacks_torque(first)
        ):
            return fit_servo_logs(read_all(), output, loaded, earlier, stiffness, alike)
        if stiffness or alike:
            raise MotoriumError(
                "--stiffness and --alike are for logs with commanded positions and no torque"
            )
        sources: list[Log | Callable[[], Log]] = [first, *others]
        fit = identify(
            sources, robot=loaded, start=earlier, learner=make, seed=seed, parallel_map=parallel_map
        )
        fit = replace(fit, model=with_servos(fit.model, first, read_all))
    outcome = describe_fit(fit, output)
    if outcome.succeeded:
        fit.model.save(output)
    return outcome


@single_threaded
def describe_fit(fit: Fit, saved_as: PathLike) -> CommandOutcome:
    """Return how well a fit predicts held-out blocks, beside the usual alternatives."""
    model, sample, usable = fit.model, fit.sample, fit.model.verdict.grade != "fail"
    predictions = [fit.held_out.mean.mean(axis=1)]
    if model.robot is not None:
        predictions += reversed(baseline_predictions(fit))
    scored = sample.moving if sample.moving.any() else slice(None)
    errors = {
        key: _rms((torque - sample.tau)[scored])
        for key, torque in zip(_METHOD_LABELS, predictions, strict=False)
    }
    coverage = fit.held_out.covers(sample.measured).mean(axis=(0, 1))
    overall = {key: float(_rms(error)) for key, error in errors.items()}
    held_out = f"{format_value(overall['motorium'])} {torque_unit(model)}"
    headline = f"Torque error on held-out data is {held_out} RMS"
    if model.robot is not None:
        headline += (
            f", against {format_value(overall['least_squares'])} for plain least squares and "
            f"{format_value(overall['robot_file'])} for the robot file"
        )
    table = Table.of(
        {"Joint": model.joint_names, "Unit": sections.units(model)[1]}
        | {_METHOD_LABELS[key]: error for key, error in errors.items()}
        | {"Inside 95% band": [f"{share:.1%}" for share in coverage]}
    )
    facts = {
        "model": str(saved_as) if usable else None,
        "verdict": asdict(model.verdict),
        "joints": model.joint_names,
        "rms_error": overall,
        "rms_error_per_joint": errors,
        "coverage": coverage,
        "logs": list(map(asdict, fit.logs)),
    }

    of_parameters = _describe_parameters(fit) if model.ensemble is None else _NO_PARAMETERS
    facts |= of_parameters.facts

    def details() -> list[Section]:
        return [sections.held_out_section(fit), *of_parameters.details(), logs_section(fit.logs)]

    if np.isfinite(sample.duration).any():
        headline += ". Errors are of torque averaged over about 40 ms, while the robot moves"
    summary: list[str | Table] = [
        f"{headline}.",
        table,
        *of_parameters.summary,
    ]
    if model.servos is not None:
        summary += ["Torque follows a PD law, with these servos:", servo_table(model.servos)]
        facts |= servo_facts(model.servos)
    summary.append(f"The model is saved as {saved_as}." if usable else "No model is saved.")
    name = "a robot with no file" if model.nominal is None else model.nominal.name
    return CommandOutcome(
        f"Dynamics of {name}", summary, facts, details, usable, verdict=str(model.verdict)
    )


def _describe_parameters(fit: Fit) -> CommandOutcome:
    model, sd_left = fit.model, left_undetermined(fit)
    facts = {
        "residual_kept": model.equation.residual_gain,
        "drives": model.drives._asdict(),
        "compliance": model.compliance,
        "link_masses": _as_facts(model.link_masses),
        "base_parameters": _as_facts(model.base_parameters),
        "unexcited": sections.unexcited(fit, sd_left),
    }
    summary: list[str | Table] = [
        "The drives while they slide, with 95% intervals:",
        parameter_sections.drives_table(model),
    ]

    def details() -> list[Section]:
        return [
            sections.friction_section(fit),
            *parameter_sections.links_sections(model),
            sections.excitation_section(fit, sd_left),
        ]

    return CommandOutcome("", summary, facts, details)


def _as_facts(estimates: Estimates | None) -> dict[str, Any] | None:
    return None if estimates is None else asdict(estimates)


def predict_file(
    model_path: PathLike,
    path: PathLike,
    output: PathLike,
    *,
    layout: PathLike | None = None,
    context: str | None = None,
    force_frame: str | None = None,
) -> CommandOutcome:
    """Write the torque that a saved model predicts for each row of a log file, and its s.d.

    With a `force_frame`, also write the outside wrench there, and list the contacts.
    """
    model = load_dynamics(model_path, context)
    report_step(f"Reading {path}")
    log = model.align(read_log(path, robot=model.nominal, layout=layout))
    if log.tau is not None:
        log = guard_comparison(log, model)
    report_step("Predicting")
    predicted, note = model.predict(log), LogNote.of(log)
    facts: dict[str, Any] = {"output": str(output), "joints": model.joint_names, **asdict(note)}
    summary: list[str | Table] = [f"Torque for {len(log)} rows is written to {output}."]
    if log.tau is not None:
        errors, coverage = _rms(predicted.mean - log.tau), predicted.covers(log.tau).mean(axis=0)
        facts |= {"rms_error_per_joint": errors, "coverage": coverage}
        summary[0] = (
            f"The prediction is {format_value(float(_rms(errors)))} {torque_unit(model)} RMS from "
            f"the logged torque, and its 95% band holds {coverage.mean():.1%}. {summary[0]}"
        )
        columns: dict[str, Any] = {"Joint": model.joint_names, "Unit": sections.units(model)[1]}
        columns["RMS error, noise included"] = errors
        summary.append(Table.of(columns | {"Inside 95% band": [f"{x:.1%}" for x in coverage]}))
    written, forces = log_columns(log, tau=predicted.mean, sd=predicted.sd), None
    if force_frame is not None:
        from motorium.workflows.force import estimate_forces

        report_step("Estimating forces")
        forces = estimate_forces(model, log, force_frame)
        written, facts = written | forces.columns(), facts | forces.facts()
        summary = [f"{forces.headline()} {summary[0]}", *summary[1:], *forces.summary()]
    write_csv(output, written)

    def details() -> list[Section]:
        x = np.arange(len(log), dtype=float) if log.time is None else log.time
        label = "pose, counting from 0" if log.time is None else charts.LOG_CLOCK
        figure = sections.torque_figure(model, x, label, log.tau, predicted)
        outside = [] if forces is None else [forces.section()]
        return [*outside, Section("Torque", [figure]), logs_section([note])]

    return CommandOutcome(f"Predicted torque for {log.name}", summary, facts, details)


def _rms(values: Array) -> Array:
    return np.sqrt(np.mean(values**2, axis=0))
