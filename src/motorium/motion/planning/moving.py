"""One iteration's move of a curve, towards the mean that the messages give."""

from typing import NamedTuple

from motorium.core.arrays import Array
from motorium.learn.fields.compact import kernel
from motorium.motion.planning.curve import POSITION, VELOCITY, evaluate_at, join
from motorium.motion.planning.messages import Chain
from motorium.motion.planning.ranges import Fences, energy, settle


class Move(NamedTuple):
    """What one iteration did."""

    size: float  # its largest change of a coordinate, before any cut
    task_size: float  # the same, at the moments of tasks
    gain: float  # about how much of the cost it saved, as a share
    turn: float  # its part along the change before, as a share of that


@kernel
def move_knots(
    c: Chain,
    fences: Fences,
    shares: Array,
    x: Array,
    last: Array,
    no_record: Array,
    pull: float,
    longest: float,
    first: bool,
    rest: bool,
) -> tuple[float, float, float, float]:
    """Change the knots by at most `longest`, and return the fields of a `Move`.

    `shares` are the moments of tasks, `x` (n,) is scratch, and `last` (steps + 1, n) holds the
    move before, unless this is the `first`.
    """
    state, knots, change = c.state[0], c.knots, c.change
    state["pull"] = pull
    settle(c, fences, no_record)
    size = task_size = along = before = 0.0
    for share in shares:
        evaluate_at(change, state["step"], share, 0, x)
        for j in range(len(x)):
            task_size = max(task_size, abs(x[j]))
    for k in range(len(knots)):
        for j in range(len(x)):
            size = max(size, abs(change[k, POSITION, j]))
    taken = min(1.0, longest / size) if size > 0.0 else 1.0
    for k in range(len(knots)):
        for j in range(len(x)):
            moved = taken * change[k, POSITION, j]
            along, before = along + moved * last[k, j], before + last[k, j] ** 2
            last[k, j] = moved
            knots[k, POSITION, j] += moved
            knots[k, VELOCITY, j] += taken * change[k, VELOCITY, j]
    for j in range(len(x) if rest or not state["keep"] else 0):
        knots[-1, VELOCITY, j] = 0.0
    join(knots, state["step"], state["keep"] > 0)
    gain = energy(c, change, change) / (pull * energy(c, knots, knots) + 1e-300)
    return size, task_size, gain * (size > 1e-9), 0.0 if first else along / (before + 1e-300)
