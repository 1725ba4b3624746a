"""One iteration's move of a curve, towards the mean that the messages give."""

from typing import NamedTuple

from motorium.core.arrays import Array
from motorium.core.jit import kernel
from motorium.learn.fields.lanes import LANES, load, multiply_add, store
from motorium.motion.planning.curve import VELOCITY, join, locate_share, mix, mixed, scaled
from motorium.motion.planning.messages import Chain
from motorium.motion.planning.ranges import Fences, energy, farthest, settle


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
    last: Array,
    no_record: Array,
    pull: float,
    longest: float,
    first: bool,
    rest: bool,
) -> tuple[float, float, float, float]:
    """Change the knots by at most `longest`, and return the fields of a `Move`.

    `shares` are the moments of tasks, and `last` (steps + 1, width) holds the
    move before, unless this is the `first`.
    """
    state, knots, change = c.state[0], c.knots, c.change
    state["pull"] = pull
    settle(c, fences, no_record, longest)
    width, stride = knots.shape[2], c.vector.size
    size, task_size, along, before = farthest(c, change), 0.0, 0.0, 0.0
    for share in shares:
        knot, part = locate_share(share, len(knots) - 1)
        for j in range(state["n"]):
            task_size = max(task_size, abs(mixed(change[knot], mix(0, part, state["step"]), j)))
    for column in range(0, width, LANES):
        dot = square = scaled(0.0, 0.0)
        for k in range(len(knots)):
            moved, old = load(change, k * stride + column), load(last, k * width + column)
            dot, square = multiply_add(moved, old, dot), multiply_add(old, old, square)
        store(c.vector, width, dot)
        store(c.vector, 2 * width, square)
        for j in range(LANES):
            along, before = along + c.vector[1, j], before + c.vector[2, j]
    taken = min(1.0, longest / size) if size > 0.0 else 1.0
    for k in range(len(knots)):
        for column in range(0, width, LANES):
            store(last, k * width + column, scaled(taken, load(change, k * stride + column)))
        for at in range(k * stride, k * stride + 2 * width, LANES):
            store(knots, at, multiply_add(taken, load(change, at), load(knots, at)))
    for j in range(width if rest or not state["keep"] else 0):
        knots[-1, VELOCITY, j] = 0.0
    join(knots, state["step"], state["keep"] > 0)
    gain = energy(c, change, change) / (pull * energy(c, knots, knots) + 1e-300)
    return (
        size,
        task_size,
        gain * (size > 1e-9),
        0.0 if first else taken * along / (before + 1e-300),
    )
