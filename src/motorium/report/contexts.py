"""The sections of a report on contexts and payloads."""

from collections.abc import Sequence

import numpy as np

from motorium.core import BAND_SDS, Array
from motorium.payload import Load
from motorium.report import charts
from motorium.report.charts import Panel
from motorium.report.document import Figure, Table


def timeline(title: str, time: Array, probabilities: Array, names: Sequence[str]) -> Panel:
    """Return the panel of each context's probability, (n_rows, n_contexts), along a log."""
    traces = [
        charts.series(k, name, time, probabilities[:, k], width=2) for k, name in enumerate(names)
    ]
    return Panel(title, "probability", traces)


def mass_panel(title: str, loads: Sequence[Load]) -> Panel:
    """Return the panel of the masses held in turn, each with its 95% interval."""
    time = np.array([(load.start, load.end) for load in loads], dtype=float)
    traces = []
    for span, load in zip(time, loads, strict=True):
        low, high = np.outer(load.interval, [1, 1])
        traces.append(charts.band("95% interval", span, low, high))
        traces.append(charts.line("mass", span, [load.mass] * 2, width=2))
    return Panel(
        title,
        "mass [kg]",
        [*traces, charts.line("no load", time[[0, -1], [0, 1]], [0, 0], charts.GREY)],
    )


def over_time(parts: Sequence[Panel]) -> Figure:
    """Return one panel per log. Each keeps its own clock."""
    figure = charts.panels(parts, charts.LOG_CLOCK)
    for name, axis in figure["layout"].items():
        if name.startswith("xaxis"):
            axis.pop("matches", None)
    return figure


def load_headline(frame: str | None, loads: Sequence[Load]) -> str:
    """Return a sentence on the masses that were weighed."""
    told = [load for load in loads if "mass" not in load.undetermined]
    if not told:
        return f"The motion cannot tell the mass at {frame}."
    masses = [load.mass for load in told]
    held = f"{len(told)} loads of {min(masses):z.3f} to {max(masses):z.3f}"
    if len(told) == 1:
        held = _with_interval(told[0].mass, told[0].mass_sd, 3)
    untold = len(loads) - len(told)
    others = f" The motion cannot tell the mass of {untold} more." if untold else ""
    return f"Beyond its load during the fit, {frame} held {held} kg.{others} Intervals hold 95%."


def load_table(rows: Sequence[tuple[str, Load]]) -> Table:
    """Return a row for each load, given with its log's name, saying what could not be told."""
    columns = "Log", "From [s]", "To [s]", "Mass [kg]", "Resolution [kg]"
    shape = "Centre x, y, z [m]", "Ixx, Iyy, Izz [kg m^2]"
    return Table((*columns, *shape), [(name, *_cells(load)) for name, load in rows])


def _cells(load: Load) -> list[str]:
    def triple(names: str, values: Array, sd: Array, digits: int) -> str:
        parts = [
            "?" if name in load.undetermined else _with_interval(value, error, digits)
            for name, value, error in zip(names.split(), values, sd, strict=True)
        ]
        return "cannot tell" if set(parts) == {"?"} else "\n".join(parts)

    mass = _with_interval(load.mass, load.mass_sd, 3) + (
        " (removed)" if load.interval[1] < 0 else ""
    )
    return [
        f"{load.start:.1f}",
        f"{load.end:.1f}",
        f"cannot tell ({mass})" if "mass" in load.undetermined else mass,
        "-" if load.resolution is None else f"{load.resolution:.3f}",
        triple("com_x com_y com_z", load.com, load.com_sd, 3),
        triple("Ixx Iyy Izz", load.inertia.diagonal(), load.inertia_sd.diagonal(), 4),
    ]


def _with_interval(value: float, sd: float, digits: int) -> str:
    return f"{value:z.{digits}f} ± {BAND_SDS * sd:.{digits}f}"
