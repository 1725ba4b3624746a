"""Locally weighted projection regression."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from motorium.core.archive import State, write_archive
from motorium.core.arrays import Array, as_count, as_each, as_finite, as_floats, as_rows
from motorium.core.errors import MotoriumError, unknown_name
from motorium.core.files import PathLike
from motorium.core.prediction import Prediction
from motorium.learn.fields import kernels, layout

CALIBRATION_ROWS = 2000
PASSES = 2


class LWPR:
    """An online regressor made of local linear models."""

    def __init__(
        self,
        *,
        input_scale: ArrayLike | None = None,
        max_fields: int = 1000,
        local_model: str = "ridge",
        seed: int = 0,
    ) -> None:
        self.input_scale, self.max_fields, self.local_model, self.seed = (
            input_scale,
            max_fields,
            local_model,
            seed,
        )
        self.packed: Any = None
        self._scalar = False

    @property
    def n_fields(self) -> int:
        return 0 if self.packed is None else int(self.packed[layout.N_FIELDS])

    def _empty(self, d: int, m: int, scale: Any) -> Array:
        packed = layout.allocate(np.array([d, m, self.max_fields, 0]))
        f = layout.unpack(packed)
        f.head[layout.RANDOM] = np.random.default_rng(self.seed).integers(1, 2**31 - 1)
        f.head[layout.SHARPNESS] = f.head[layout.SPACING] = 1.0
        f.inputs[layout.RELEVANCE] = f.outputs[layout.STRETCH] = 1.0
        if scale is not None:
            f.inputs[layout.GIVEN_VARIANCE] = as_each("input_scale", scale, d) ** 2
        return packed

    def prepare(self, n_in: int, n_out: int) -> Self:
        self.packed = self._empty(n_in, n_out, self.input_scale)
        return self

    def fit(self, X: ArrayLike, Y: ArrayLike, weights: ArrayLike | None = None) -> Self:
        x = as_finite("X", X, (None, None))
        y = as_floats("Y", Y)
        self._scalar = y.ndim == 1
        y = as_finite("Y", y[:, None] if y.ndim == 1 else y, (len(x), None))
        w = as_each("weights", 1.0 if weights is None else weights, len(x))
        packed = self._empty(x.shape[1], y.shape[1], self.input_scale)
        rng = np.random.default_rng(self.seed)
        for _ in range(PASSES):
            order = rng.permutation(len(x))[:CALIBRATION_ROWS]
            kernels.update_rows(packed, x[order], y[order], w[order])
            packed[layout.N_FIELDS] = 0
        order = rng.permutation(len(x))
        kernels.update_rows(packed, x[order], y[order], w[order])
        self.packed = packed
        return self

    def update(self, x: ArrayLike, y: ArrayLike, weight: ArrayLike = 1.0) -> None:
        rows = np.atleast_2d(as_rows("x", x, None if self.packed is None else int(self.packed[0])))
        targets = as_floats("y", y)
        if self.packed is None:
            self._scalar = targets.ndim < np.ndim(x)
            self.prepare(rows.shape[1], targets.size // len(rows))
        targets = as_finite("y", targets.reshape(len(rows), -1), (len(rows), int(self.packed[1])))
        kernels.update_rows(self.packed, rows, targets, as_each("weight", weight, len(rows)))

    def _predict(self, x: ArrayLike) -> tuple[Array, Array, Array]:
        x = as_rows("x", x, int(self.packed[0]))
        rows = np.atleast_2d(x)
        mean, variance = np.empty((2, len(rows), int(self.packed[1])))
        activation = np.empty(len(rows))
        kernels.predict_rows(self.packed, rows, mean, variance, activation)
        shape = x.shape[:-1] + (() if self._scalar else (-1,))
        return mean.reshape(shape), variance.reshape(shape), activation.reshape(x.shape[:-1])

    def predict(self, x: ArrayLike) -> Prediction:
        return Prediction(*self._predict(x)[:2])

    def activation(self, x: ArrayLike) -> Array:
        return self._predict(x)[2]

    def state(self) -> State:
        return {"packed": self.packed.copy(), "scalar": self._scalar}

    @classmethod
    def from_state(cls, state: State) -> Self:
        self = cls()
        self.packed, self._scalar = state["packed"].copy(), state["scalar"]
        return self

    def save(self, path: PathLike) -> None:
        write_archive(path, "lwpr", self.state())
