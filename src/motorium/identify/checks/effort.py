"""The checks that guard every use of a log's effort."""

from dataclasses import replace
from functools import partial

from motorium.core import MotoriumError
from motorium.dynamics import Dynamics
from motorium.identify.checks.advice import Advice
from motorium.identify.checks.agreement import explains
from motorium.identify.checks.disturbances import undisturbed_rows
from motorium.identify.checks.evidence import Evidence
from motorium.identify.checks.inertias import inertia_fault, inertia_finding, without_oversized
from motorium.identify.checks.reading import Change, Kind
from motorium.identify.checks.sample import Sample
from motorium.identify.checks.search import Diagnosis, diagnose
from motorium.logs import (
    AnyLog,
    Log,
    announce,
    check_log,
    is_about_effort,
    layout_of,
    undelayed,
    with_finding,
)
from motorium.robot import Robot

# These are faults of position or time too, so they matter even if effort is not used.
_SET_UP_CODES = (
    "effort-tilted-base",
    "effort-direction",
    "effort-zero",
    "effort-order",
    "effort-untimed",
)


def guard(log: AnyLog, against: Robot | Dynamics | None) -> AnyLog:
    """Return a log whose torque can be relied on, after all checks and repairs, or raise.

    With a robot, pass both as `robot_for` returns them. With a model, align the log to it first.
    The model overrules the diagnosis if it explains the log as it is.
    """
    model, robot = (against, against.nominal) if isinstance(against, Dynamics) else (None, against)
    checked = check_log(log, robot)
    if checked.tau is None and log.q_des is not None:
        raise MotoriumError(
            f"{log.name} has commanded positions but no torques, which this needs; a fit with no "
            "learner identifies its servos instead"
        )
    if checked.tau is None:
        raise MotoriumError(
            f"{log.name} has no torques: effort is missing, empty, NaN or zero throughout. It "
            "needs tau_<joint> columns, or a layout that names them"
        )
    if robot is not None:
        checked = _check_beside(model, checked, robot)
    _announce_new(checked, log)
    return checked


def guard_comparison(log: AnyLog, model: Dynamics) -> AnyLog:
    """Do as `guard` for a checked log whose torque is only compared with a prediction.

    Torque that cannot be relied on is dropped with a note. Signs of a wrong set-up still raise.
    """
    checked = log if model.robot is None else _check_beside(model, log, model.robot)
    for found in checked.findings:
        if found.severity == "stop" and found.code not in _SET_UP_CODES:
            message = f"Logged torque is not compared. {found.message}"
            checked = with_finding(
                checked, replace(found, severity="note", message=message), tau=None
            )
    _announce_new(checked, log)
    return checked


def _check_beside(model: Dynamics | None, log: AnyLog, robot: Robot) -> AnyLog:
    checked = check_effort(log, robot)
    is_faulted = any(is_about_effort(f) and f not in log.findings for f in checked.findings)
    return log if is_faulted and model is not None and explains(model, log) else checked


def _announce_new(checked: AnyLog, log: AnyLog) -> None:
    """Announce the findings that reading has not."""
    announce(log.name, [f for f in checked.findings if f not in log.findings or is_about_effort(f)])


def check_effort(log: AnyLog, robot: Robot) -> AnyLog:
    """Return the log repaired, with what a comparison of its readings shows in its `findings`.

    It raises on none. Pass both as `robot_for` returns them, and the log after `check_log`.
    """
    if fault := inertia_fault(robot):
        log = with_finding(log, inertia_finding(fault))
    stopped = any(f.severity == "stop" and f.code != "effort-units" for f in log.findings)
    massless = not robot.parameters[:, 0].any()  # then no reading is likelier than another
    if log.tau is None or stopped or massless or (sample := Sample.of(log)) is None:
        return log
    if layout_of(log).gravity_compensated:  # the weight came from the file, so it proves nothing
        sample, robot = sample.less_weight(robot), robot.with_gravity([0.0, 0.0, 0.0])
    evidence, diagnosis = _diagnose(log, sample, without_oversized(robot))
    advice = Advice(log, evidence, diagnosis)
    for finding in advice.findings():
        assert log.tau is not None
        repairs = {}
        if finding.severity == "repaired":
            is_sign = finding.code == "effort-sign"
            repairs["tau"] = -log.tau if is_sign else undelayed(log, advice.reading.delay)
        log = with_finding(log, finding, **repairs)
    return log


def _diagnose(log: Log, sample: Sample, robot: Robot) -> tuple[Evidence, Diagnosis]:
    """Return the likeliest reading. A mistake must show in the rows that no push has spoilt."""
    evidence, is_open = Evidence(sample, robot), partial(_is_open, log)
    diagnosis = diagnose(evidence, is_open)
    if any(change.kind is not Kind.LOAD for change in diagnosis.best.changes):
        rows = undisturbed_rows(evidence)
        if not rows.all():
            trimmed = Evidence(sample.select(rows), robot)
            if not (second := diagnose(trimmed, is_open, suspect=True)).best.changes:
                return trimmed, second
    return evidence, diagnosis


def _is_open(log: Log, change: Change) -> bool:
    """Return whether a change is one that the layout has not ruled out."""
    layout = layout_of(log)
    if layout.gravity_compensated:
        # A hand may have guided such an arm, and its push is in no model.
        return change.kind is Kind.SIGN and len(change.joints) == log.n_joints
    stated = {Kind.TILT: log.gravity, Kind.WEIGHTLESS: layout.gravity_compensated}
    return stated.get(change.kind) is None
