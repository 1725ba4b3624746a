"""The sections of a report on contexts and payloads."""

from collections.abc import Sequence

import numpy as np

from motorium.context.continuous.load import Load
from motorium.core.arrays import Array
from motorium.core.prediction import BAND_SDS
from motorium.report import charts
from motorium.report.charts import Panel
from motorium.report.document import Figure, Table


def timeline(title: str, time: Array, probabilities: Array, names: Sequence[str]) -> Panel:
    """Return the panel of each context's probability, (n_rows, n_contexts), along a log."""
    traces = [
        charts.line(name, time - time[0], probabilities[:, k], charts.colour(k), width=2)
        for k, name in enumerate(names)
    ]
    return Panel(title, "probability", traces)


def mass_panel(title: str, loads: Sequence[Load]) -> Panel:
    """Return the panel of the masses held in turn, each with its 95% interval."""
    time = np.array([(load.start, load.end) for load in loads], dtype=float)
    traces = []
    for span, load in zip(time - time[0, 0], loads, strict=True):
        low, high = np.outer(load.interval, [1, 1])
        traces.append(charts.band("95% interval", span, low, high))
        traces.append(charts.line("mass", span, [load.mass] * 2, width=2))
    return Panel(
        title,
        "kg",
        [*traces, charts.line("no load", time[[0, -1], [0, 1]] - time[0, 0], [0, 0], charts.GREY)],
    )


def over_time(parts: Sequence[Panel]) -> Figure:
    """Return one panel per log."""
    return charts.panels(parts, "time since the start of the log [s]")


def load_table(rows: Sequence[tuple[str, Load]]) -> Table:
    """Return a row for each load, given with its log's name, saying what could not be told."""

    def known(load: Load, names: Sequence[str], values: Array, sd: Array, digits: int) -> str:
        pairs = [
            f"{x:z.{digits}f} ± {BAND_SDS * s:.{digits}f}" for x, s in zip(values, sd, strict=True)
        ]
        unknown = [name in load.undetermined for name in names]
        if all(unknown):
            return "cannot tell"
        return ", ".join("?" if open_ else pair for pair, open_ in zip(pairs, unknown, strict=True))

    def mass(load: Load) -> str:
        text = f"{load.mass:z.3f} ± {BAND_SDS * load.mass_sd:.3f}"
        if "mass" in load.undetermined:
            return f"cannot tell ({text})"
        return f"{text} (removed)" if load.interval[1] < 0 else text

    return Table(
        ("Log", "From", "To", "Mass [kg]", "Centre x, y, z [m]", "Ixx, Iyy, Izz [kg m^2]"),
        [
            (
                name,
                f"{load.start:.1f}",
                f"{load.end:.1f}",
                mass(load),
                known(load, ("com_x", "com_y", "com_z"), load.com, load.com_sd, 3),
                known(
                    load, ("Ixx", "Iyy", "Izz"), *map(np.diag, (load.inertia, load.inertia_sd)), 4
                ),
            )
            for name, load in rows
        ],
    )
