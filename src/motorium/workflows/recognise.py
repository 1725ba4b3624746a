"""The `separate` and `recognise` commands: finding and labelling the contexts in logs."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from motorium.context import Bank, Segment, segments, separate
from motorium.core import Array, Indices, PathLike, listing, report_step
from motorium.identify import guard
from motorium.logs import Log, LogNote, log_columns, write_csv
from motorium.report import Panel, Section, Table, over_time, timeline
from motorium.workflows.batch import log_readers, output_paths
from motorium.workflows.loading import load_bank, load_robot, named_learner
from motorium.workflows.outcome import MAX_PLOTTED, CommandOutcome, logs_section, unplotted
from motorium.workflows.workers import workers

CONTEXTS_SUFFIX = "-contexts.csv"  # of each table in a folder, after its log's name


class _LabelledLog(NamedTuple):
    """What is kept of a log once its rows have their contexts."""

    note: LogNote
    segments: list[Segment]
    panel: Panel | None  # None past the logs that a report plots


def separate_files(
    paths: Sequence[PathLike],
    output: PathLike,
    *,
    robot: PathLike | None = None,
    layout: PathLike | None = None,
    n_contexts: int | None = None,
    names: Sequence[str] = (),
    method: str = "segments",
    learner: str | None = None,
    seed: int = 0,
) -> CommandOutcome:
    """Find the contexts in log files, and save their bank. `names` go by first appearance."""
    make = named_learner(learner, seed)
    loaded = None if robot is None else load_robot(robot)
    report_step("Reading the logs")
    logs = [read() for read in log_readers(paths, loaded, layout)]
    count = n_contexts or len(names) or None
    found = separate(logs, robot=loaded, n_contexts=count, method=method, learner=make, seed=seed)
    bank = found.model.renamed(names) if names else found.model
    parts = list(map(partial(_label, bank), logs, found.probabilities, found.labels))
    bank.save(output)
    counted = "is one context" if len(bank) == 1 else f"are {len(bank)} contexts"
    opening = f"There {counted}: {listing(bank.names)}. Their models are saved as {output}."
    facts = {"model": str(output), "n_contexts": len(bank), "rates_per_second": bank.rates}
    facts["notes"] = found.notes
    return _outcome("Contexts found", opening, facts, bank, parts)


def recognise_files(
    model: PathLike,
    paths: Sequence[PathLike],
    output: PathLike,
    *,
    layout: PathLike | None = None,
    method: str = "smooth",
    jobs: int = 1,
    scheduler: str | None = None,
) -> CommandOutcome:
    """Write each row's context and probabilities: to `output`, or for several logs into it."""
    bank, tables = load_bank(model), output_paths(paths, output, CONTEXTS_SUFFIX)
    items = zip(log_readers(paths, bank.shared.nominal, layout), tables, strict=True)
    parts: list[_LabelledLog] = []
    with workers(jobs, scheduler) as parallel_map:
        for part in parallel_map(partial(_recognise, bank, method), items):
            parts.append(part if len(parts) < MAX_PLOTTED else part._replace(panel=None))
            report_step(f"Recognised log {len(parts)} of {len(paths)}")
    seen = listing(dict.fromkeys(x.context for part in parts for x in part.segments))
    opening = f"These contexts are recognised: {seen}. Each row's context is written to {output}."
    return _outcome("Contexts recognised", opening, {"output": str(output)}, bank, parts)


def _recognise(bank: Bank, method: str, item: tuple[Callable[[], Log], Path]) -> _LabelledLog:
    read, table = item
    log = guard(bank.shared.align(read()), bank.shared)
    probabilities = bank.infer(log, method)
    labels = probabilities.argmax(axis=1)
    columns = {f"p_{name}": p for name, p in zip(bank.names, probabilities.T, strict=True)}
    write_csv(table, log_columns(log) | {"context": np.array(bank.names)[labels]} | columns)
    return _label(bank, log, probabilities, labels)


def _label(bank: Bank, log: Log, probabilities: Array, labels: Indices) -> _LabelledLog:
    time = np.arange(len(log), dtype=float) if log.time is None else log.time
    return _LabelledLog(
        LogNote.of(log),
        segments(time, probabilities, bank.names, labels),
        timeline(log.name, time, probabilities, bank.names),
    )


def _outcome(
    title: str, opening: str, facts: dict[str, Any], bank: Bank, parts: list[_LabelledLog]
) -> CommandOutcome:
    rows = [
        (part.note.name, f"{x.start:.2f}", f"{x.end:.2f}", x.context, f"{x.confidence:.1%}")
        for part in parts
        for x in part.segments
    ]
    table = Table(("Log", "From [s]", "To [s]", "Context", "Confidence"), rows)
    logs = [
        asdict(part.note)
        | {"segments": [x._asdict() | {"rows": (x.rows.start, x.rows.stop)} for x in part.segments]}
        for part in parts
    ]

    def details() -> list[Section]:
        figure = over_time([part.panel for part in parts[:MAX_PLOTTED] if part.panel])
        plots = Section("Timeline", [*unplotted(len(parts)), figure])
        return [plots, logs_section(part.note for part in parts)]

    return CommandOutcome(
        title, [opening, table], facts | {"contexts": bank.names, "logs": logs}, details
    )
