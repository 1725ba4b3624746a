"""The script that an engineer would write instead: Pinocchio, SciPy and boosted trees.

It fits weighted least squares for ten parameters per link and, per drive, an offset, rotor inertia,
and viscous and Coulomb friction. Trees then learn each joint's error from its own velocity,
acceleration and predicted torque. As a command it reads UR10e logs:

    python -m benchmarks.usual_fit URDF LOG...
"""

import sys

import numpy as np
import pinocchio as pin
from sklearn.ensemble import HistGradientBoostingRegressor

from benchmarks.score import low_pass, on_even_grid

UR10E_GAINS = np.array([12, 12, 9.84, 10.76, 10.76, 10.76])
RATE = 125.0  # Hz: faster logs are thinned to about this


class UsualFit:
    """Logs are tuples (time, q, dq, tau), of which dq may be None."""

    def __init__(self, urdf, logs, coupling=None):
        self.model = pin.buildModelFromUrdf(str(urdf))
        self.data = self.model.createData()
        self.coupling = np.eye(self.model.nv) if coupling is None else coupling
        parts = [self._prepare(*log)[1:] for log in logs]
        rows, dq, ddq, tau = (np.concatenate(part) for part in zip(*parts, strict=True))
        scale = np.ones(self.model.nv)
        for _ in range(2):
            flat = (rows * scale[:, None]).reshape(tau.size, -1)
            self.weights = np.linalg.lstsq(flat.T @ flat, (tau * scale).ravel() @ flat)[0]
            scale = 1 / (tau - rows @ self.weights).std(axis=0)
        plain = rows @ self.weights
        inputs = np.stack([dq, ddq, plain])
        self.trees = [
            HistGradientBoostingRegressor(random_state=0).fit(inputs[..., j].T, errors)
            for j, errors in enumerate((tau - plain).T)
        ]

    def predict(self, log):
        """Return the torque at the log's stamps from least squares, and with the trees added."""
        grid, rows, dq, ddq, _ = self._prepare(*log)
        plain = rows @ self.weights
        inputs = np.stack([dq, ddq, plain])
        trees = np.column_stack([t.predict(inputs[..., j].T) for j, t in enumerate(self.trees)])
        return [
            np.column_stack([np.interp(log[0], grid, column) for column in torque.T])
            for torque in (plain, plain + trees)
        ]

    def _prepare(self, time, q, dq, tau):
        q, rate = on_even_grid(time, q)
        raw = np.gradient(q, axis=0) * rate if dq is None else on_even_grid(time, dq)[0]
        # The sign is filtered after it is taken, or it would ring at rest.
        unfiltered = raw, np.sign(raw @ self.coupling.T), on_even_grid(time, tau)[0]
        dq, sign, tau = (low_pass(x, rate, 10.0) for x in unfiltered)
        grid, ddq = time[0] + np.arange(len(q)) / rate, np.gradient(dq, axis=0) * rate
        stride = max(int(rate / RATE), 1)
        grid, q, dq, ddq, sign, tau = (x[::stride] for x in (grid, q, dq, ddq, sign, tau))
        states = zip(q, dq, ddq, strict=True)
        bodies = [pin.computeJointTorqueRegressor(self.model, self.data, *x).copy() for x in states]
        drive = np.ones_like(dq), ddq @ self.coupling.T, dq @ self.coupling.T, sign
        rows = np.dstack([bodies, *(self.coupling.T * x[:, None] for x in drive)])
        return grid, rows, dq, ddq, tau


def read_ur10e(path):
    table = np.loadtxt(path, delimiter=",")
    return table[:, 0], table[:, 1:7], table[:, 7:13], table[:, 13:19] * UR10E_GAINS


if __name__ == "__main__":
    print(UsualFit(sys.argv[1], [read_ur10e(path) for path in sys.argv[2:]]).weights)
