"""Control while the load switches at random, with no robot file: the paper's 4.2 and 4.3.

First, six loads are learned from one labelled cycle each, and the controller must tell which it
holds. Second, two loads are found in an unlabelled log by `separate`, and the controller then
estimates, controls and learns at once.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

import motorium as mt
from experiments.closed_loop import Loop, Path, Run, gains
from experiments.common import CYCLE_STEPS, DT, papers_path, print_table, seeds, write_figure
from experiments.switching import hold_load, random_labels, record_labels, renumbered
from motorium.control.monitor import Status
from motorium.core.arrays import Array, Indices

FREQUENCY = 20.0  # rad/s, as at the start of `learning_control`
N_LABELLED, LABELLED_CYCLES = 6, 5
N_SEPARATED, N_LEARNING = 4, 12  # cycles that are recorded for `separate`, and that follow
MEASURES = "Right context [%]", "Feedback share", "Tracking error [rad]"

Event = tuple[float, Callable[[mt.Plant], None]]


class Observed(mt.Controller):
    """A controller that keeps its findings at each step since the last reset."""

    history: list[Status]

    def reset(self) -> None:
        super().reset()
        self.history = []

    def step(self, *signals: Array) -> Array:
        tau = super().step(*signals)
        self.history.append(self.status)
        return tau


def drive(
    plant: mt.Plant, controller: mt.Controller, path: Path, events: Sequence[Event], end: float
) -> Run:
    """Return a run until `end` [s]. The events are in order, and the first is at time zero."""
    loop, parts = Loop(plant, controller, path), []
    for (start, action), (stop, _) in zip(events, [*events[1:], (end, None)], strict=True):
        action(plant)
        if stop - start > DT / 2:
            parts.append(loop.run(stop - start))
    logs, *others = zip(*parts, strict=True)
    signals = {k: np.concatenate([vars(x)[k] for x in logs]) for k in ("time", "q", "dq", "tau")}
    return Run(mt.Log.from_arrays(**signals), *map(np.concatenate, others))


def control(
    model: mt.Bank | mt.Dynamics | None, labels: Indices, seed: int, assist: float = 1.0, **options
) -> tuple[Run, Indices]:
    """Return a run through these contexts, and the one that was believed at each step."""
    robot = mt.Robot.bundled("arm3")
    plant = mt.Plant(robot, dt=DT, seed=seed)
    controller = Observed(model, dt=DT, **gains(plant, FREQUENCY), robot_adds="nothing", **options)
    controller.assist = assist
    switches = np.flatnonzero(np.diff(labels, prepend=-1))
    events = [(k * DT, partial(hold_load, context=labels[k], seed=seed)) for k in switches]
    run = drive(plant, controller, papers_path(robot, seed), events, len(labels) * DT)
    found = [model.index(x.context.name) if x.context else 0 for x in controller.history]
    return run, np.array(found)


def measure(run: Run, found: Indices, labels: Indices, rows: slice = slice(None)) -> list[float]:
    """Return the `MEASURES` over some rows."""
    part = Run(*(values[rows] for values in run))
    return [100 * np.mean(found[rows] == labels[rows]), part.feedback_share, part.tracking_error]


def labelled(seed: int) -> dict[str, list[float]]:
    """Return the `MEASURES` of each way to control six loads, and of one load at a time."""
    robot, each = mt.Robot.bundled("arm3"), [np.full(CYCLE_STEPS, k) for k in range(N_LABELLED)]
    bank = mt.fit_contexts({str(k): record_labels(robot, x, seed) for k, x in enumerate(each)})
    labels = random_labels(N_LABELLED, LABELLED_CYCLES * CYCLE_STEPS, seed)
    alone = [control(bank[k], x, seed)[0] for k, x in enumerate(each)]
    share, error = np.transpose([(run.feedback_share, run.tracking_error) for run in alone])
    return {
        "A single known context": [100.0, share.mean(), np.sqrt(np.mean(error**2))],
        "Six, mixing": measure(*control(bank, labels, seed), labels),
        "Six, switching": measure(*control(bank, labels, seed, mixing=False), labels),
        "Six, one model for all": measure(*control(bank[0], labels, seed), labels),
    }


def unlabelled(seed: int) -> Array:
    """Return the `MEASURES` for each cycle. The first ones are under PD control alone."""
    split = N_SEPARATED * CYCLE_STEPS
    labels = random_labels(2, split + N_LEARNING * CYCLE_STEPS, seed)
    first, _ = control(None, labels[:split], seed, assist=0.0, learn=True)
    found = mt.separate([first.log], n_contexts=2)
    later, believed = control(found.model, labels[split:], seed, learn=True)
    both = renumbered(np.r_[found.labels[0], believed], labels)
    parts = (first, both[:split], labels[:split]), (later, both[split:], labels[split:])
    return np.array(
        [
            measure(*part, slice(start, start + CYCLE_STEPS))
            for part in parts
            for start in range(0, len(part[2]), CYCLE_STEPS)
        ]
    )


def draw(cycles: Array) -> go.Figure:
    """Return the mean over seeds of each measure in each cycle."""
    figure = make_subplots(cols=len(MEASURES), subplot_titles=MEASURES)
    for k, values in enumerate(cycles.mean(axis=0).T):
        figure.add_scatter(x0=1, y=values, line_color="#1f77b4", row=1, col=k + 1)
    figure.add_vline(N_SEPARATED + 0.5, line_dash="dot", line_color="grey")
    title = "Two unlabelled loads. From the dotted line on, the bank is used and keeps learning."
    return figure.update_xaxes(title="Cycle").update_layout(title=title, showlegend=False)


def main() -> None:
    chosen = seeds(__doc__)
    runs = [labelled(seed) for seed in chosen]
    values = np.array([list(run.values()) for run in runs])
    ratios = values[..., 2] / values[:, :1, 2]
    rows = [(name, *values[:, k].T, ratios[:, k]) for k, name in enumerate(runs[0])]
    print_table(f"Labelled loads, at {FREQUENCY:g} rad/s", ("", *MEASURES, "Ratio"), rows)

    cycles = np.array([unlabelled(seed) for seed in chosen])
    rows = [
        ("PD control, labelled by separate", *cycles[:, :N_SEPARATED].mean(axis=1).T),
        ("Estimating, controlling and learning", *cycles[:, N_SEPARATED:].mean(axis=1).T),
        ("Its last cycle", *cycles[:, -1].T),
    ]
    print_table(f"Two unlabelled loads, at {FREQUENCY:g} rad/s", ("", *MEASURES), rows)
    write_figure("switching_control", draw(cycles))


if __name__ == "__main__":
    main()
