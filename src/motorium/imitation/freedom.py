"""The motion that a task leaves free, which is all that says anything about the potential."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from motorium.core.arrays import Array
from motorium.core.blocks import blocks
from motorium.imitation.samples import Samples
from motorium.robot.robot import Robot

TASK_ROWS = {"pose": 6, "position": 3}  # of a frame's Jacobian
_SINGULAR = 1e-8  # of the largest singular value


@dataclass(frozen=True)
class Freedom:
    """The null space of a `task` in `TASK_ROWS` on each of some frames."""

    robot: Robot
    frames: Sequence[str]
    task: str

    def projectors(self, q: Array) -> Array:
        """Return the orthogonal projector (n_rows, n, n) on the motion that keeps the task."""
        rows = [self.robot.jacobian(q, frame)[:, : TASK_ROWS[self.task]] for frame in self.frames]
        _, values, directions = np.linalg.svd(np.concatenate(rows, axis=1), full_matrices=False)
        taken = directions * (values > _SINGULAR * values[:, :1])[:, :, None]
        return np.eye(q.shape[1]) - taken.transpose(0, 2, 1) @ taken

    def exists(self, samples: Samples) -> bool:
        """Return whether the task leaves any motion free at most of the postures."""
        free = np.trace(self.projectors(samples.thinned(200).q), axis1=1, axis2=2)
        return bool(np.median(free) > 0.5)

    def part_of(self, samples: Samples) -> Samples:
        """Return the samples without their task motion."""
        q, velocity = samples.q, samples.velocity[:, :, None]
        free = [self.projectors(q[rows]) @ velocity[rows] for rows in blocks(len(q))]
        return replace(samples, velocity=np.concatenate(free)[:, :, 0])
