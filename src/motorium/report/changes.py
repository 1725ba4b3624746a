"""The ranking and the trends in a report on what has changed."""

from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np

from motorium.core import BAND_SDS, Array
from motorium.dynamics import Dynamics, ServoModel
from motorium.identify import Comparison
from motorium.report import charts
from motorium.report.charts import Panel
from motorium.report.document import Section, Table

_DATES = 1e9, 1e10  # s since 1970; earlier stamps count from a start-up
_DAY = 86400.0  # s
_AS_GIVEN = "log, in the order given"


def ranking_table(ranked: Sequence[Comparison]) -> Table:
    """Return a row for each change, or for a log with none, in the order given."""
    rows = []
    for rank, one in enumerate(ranked, 1):
        found: list[tuple[str, float | None]]
        found = [(str(change), abs(change.size) / change.sd) for change in one.changes]
        none = "errors that no change explains" if one.score else "none", None
        rows += [(rank, one.log.name, *cells) for cells in found or [none]]
    return Table(("Rank", "Log", "Change, with 95% interval", "Size [s.d.]"), rows)


def trend_section(model: Dynamics | ServoModel, comparisons: Sequence[Comparison]) -> Section:
    """Return friction, payload and misfit from log to log, whether or not they count as changes."""
    ordered, x, label = _in_time_order(comparisons)
    friction = 100 * np.array([(one.friction, one.friction_sd) for one in ordered])
    parts = [
        _panel(f"{name} friction", "% from the model", x, *friction[..., joint].T)
        for joint, name in enumerate(model.joint_names)
    ]
    if ordered[0].payload is not None:
        masses = np.array([(one.payload, one.payload_sd) for one in ordered])
        parts.append(_panel("Payload", "kg", x, *masses.T))
    worst = [one.misfit.max() for one in ordered]
    parts.append(Panel("Errors left", "times the usual", [charts.points("estimate", x, worst)]))
    text = (
        "Each point is one log, with a 95% interval that allows for a healthy robot's variation "
        "from day to day. A slow drift shows here before any one log names it as a change."
    )
    figure, counted = charts.panels(parts, label, 2), label == _AS_GIVEN
    if counted:
        for name, axis in figure["layout"].items():
            if name.startswith("xaxis"):
                axis["dtick"] = -(-len(x) // axis["nticks"])
    places = [f"{place:.{0 if counted else 3}f}" for place in x]
    key = Table.of({label[0].upper() + label[1:]: places, "Log": [one.log.name for one in ordered]})
    return Section("Trends", [text, figure, key])


def _panel(title: str, unit: str, x: Array, values: Array, sd: Array) -> Panel:
    return Panel(title, unit, [charts.points("estimate", x, values, BAND_SDS * sd)])


def _in_time_order(comparisons: Sequence[Comparison]) -> tuple[list[Comparison], Array, str]:
    """Return the logs by date if all have one, else as given; with each one's x and its label."""
    starts = np.array([one.start or 0.0 for one in comparisons])
    if not (_DATES[0] < starts.min() and starts.max() < _DATES[1]):
        return list(comparisons), np.arange(1.0, len(starts) + 1), _AS_GIVEN
    order, first = np.argsort(starts, kind="stable"), datetime.fromtimestamp(starts.min(), UTC)
    days = (starts[order] - starts.min()) / _DAY
    return [comparisons[k] for k in order], days, f"days since {first:%Y-%m-%d %H:%M} UTC"
