"""The `weigh` and `calibrate` commands: estimating payloads and gains from logs."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple

from motorium.core import MotoriumError, PathLike, report_step, unknown_name
from motorium.dynamics import ServoModel
from motorium.logs import Log, LogNote, read_log
from motorium.payload import (
    Augmented,
    Load,
    calibrate_gains,
    franka_setting,
    ur_setting,
    weigh,
    weigh_in_full,
)
from motorium.report import Section, Table, load_headline, load_table, mass_panel, over_time
from motorium.robot import RigidBody
from motorium.workflows.batch import log_readers
from motorium.workflows.loading import load, select_model
from motorium.workflows.ordered_map import WorkersLostError
from motorium.workflows.outcome import MAX_PLOTTED, CommandOutcome, logs_section, unplotted
from motorium.workflows.workers import workers

SettingFormatter = Callable[[Augmented, Load], str]

_ON_RESOLUTION = (
    "Times are on each log's own clock, and leave out stretches that are too short or still to "
    "weigh. A change of mass below the resolution may have gone unseen."
)
_LOAD_FIELDS = [
    "start",
    "end",
    "steady",
    "mass",
    "mass_sd",
    "interval",
    "resolution",
    "com",
    "com_sd",
    "inertia",
    "inertia_sd",
    "undetermined",
]


def setting_formatter(
    maker: str, flange: str | None, tool_mass: float | None, tool_com: Sequence[float] | None
) -> SettingFormatter:
    """Return the function that formats a load for "ur" or "franka"; the tool is at the flange."""
    if maker.lower() == "franka":
        if flange is None:
            raise MotoriumError("Franka's setting needs --flange, such as panda_link8")
        return partial(franka_setting, flange=flange)
    if maker.lower() != "ur":
        raise unknown_name("maker", maker, ("ur", "franka"))
    if tool_mass is None or (tool_mass and tool_com is None):
        raise MotoriumError(
            "UR's setting is the total at the flange, so it needs the tool that was mounted during "
            "the fit: give --tool-mass KG and --tool-com X Y Z, or --tool-mass 0 for a bare flange"
        )
    flange = flange or "tool0"
    return partial(
        ur_setting, flange=flange, tool=RigidBody(flange, tool_mass, tool_com or (0, 0, 0))
    )


def weigh_files(
    model: PathLike,
    paths: Sequence[PathLike],
    *,
    frame: str | None,
    layout: PathLike | None = None,
    context: str | None = None,
    setting: SettingFormatter | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
) -> CommandOutcome:
    """Weigh each log as a whole, and interval by interval if its load changes."""
    saved = load(model)
    if isinstance(saved, ServoModel) and setting is None:
        return _weigh_by_servos(saved, log_readers(paths, saved.robot, layout), frame)
    augmented = Augmented.of(
        saved if isinstance(saved, Augmented) else select_model(saved, model, context), frame
    )
    results = []
    stopped: list[str] = []
    try:
        with workers(jobs, scheduler) as parallel_map:
            sources = log_readers(paths, augmented.model.nominal, layout)
            for result in parallel_map(partial(_weigh, augmented), sources):
                results.append(result)
                report_step(f"Weighed log {len(results)} of {len(paths)}")
    except WorkersLostError as error:
        if not results:
            raise
        stopped = [f"Only {len(results)} of {len(paths)} logs were weighed: {error}"]
    rows = [(note.name, part) for note, _, parts in results for part in parts]
    opening = load_headline(augmented.frame, [part for _, part in rows])
    summary: list[str | Table] = [*stopped, opening, load_table(rows), _ON_RESOLUTION]
    logs = [
        asdict(note) | _facts(whole) | {"intervals": list(map(_facts, parts))}
        for note, whole, parts in results
    ]
    facts: dict[str, Any] = {
        "frame": augmented.frame,
        **(logs[0] if len(paths) == 1 else {}),
        **({"error": stopped[0]} if stopped else {}),
        "logs": logs,
    }
    if setting is not None:
        facts["settings"] = [setting(augmented, part) for _, part in rows]
        summary += facts["settings"]

    def details() -> list[Section]:
        figure = over_time([mass_panel(x.name, parts) for x, _, parts in results[:MAX_PLOTTED]])
        plots = Section("Mass", [*unplotted(len(results)), figure])
        return [plots, logs_section(result.note for result in results)]

    return CommandOutcome(f"Payload at {augmented.frame}", summary, facts, details, not stopped)


def _weigh_by_servos(
    model: ServoModel, sources: Sequence[Callable[[], Log]], frame: str | None
) -> CommandOutcome:
    logs = (read() for read in sources)
    loads = [(LogNote.of(log), weigh(model, log, frame=frame)) for log in logs]
    each = [asdict(note) | _facts(load) for note, load in loads]
    summary: list[str | Table] = [
        f"{load_headline(frame, [load for _, load in loads])} It was weighed by tracking error.",
        load_table([(note.name, load) for note, load in loads]),
    ]
    facts = {"frame": frame, **(each[0] if len(each) == 1 else {}), "logs": each}
    return CommandOutcome(f"Payload at {frame}", summary, facts)


def calibrate_file(
    model: PathLike,
    path: PathLike,
    *,
    frame: str,
    mass: float,
    layout: PathLike | None = None,
    context: str | None = None,
) -> CommandOutcome:
    """Find the factors on a layout's gains that make a log's load weigh its known `mass` [kg]."""
    dynamics = select_model(load(model), model, context)
    log = read_log(path, robot=dynamics.nominal, layout=layout)
    gains = calibrate_gains(dynamics, log, frame=frame, mass=mass)
    table = Table.of({"Joint": dynamics.joint_names, "Factor": gains.factor, "s.d.": gains.sd})
    advice = "Multiply each joint's gain in the layout by its factor, and fit the model again."
    facts = {"joints": dynamics.joint_names, **gains._asdict()}
    return CommandOutcome(f"Gains from {log.name}", [advice, table], facts)


class _WeighedLog(NamedTuple):
    """A log's load as a whole, and in each interval over which it is constant."""

    note: LogNote
    whole: Load
    intervals: list[Load]


def _weigh(augmented: Augmented, read: Callable[[], Log]) -> _WeighedLog:
    log = read()
    whole, parts = weigh_in_full(augmented, log)
    return _WeighedLog(LogNote.of(log), whole, [whole] if whole.steady else parts)


def _facts(part: Load) -> dict[str, Any]:
    return {name: getattr(part, name) for name in _LOAD_FIELDS}
