"""From a file's units and motors to SI units at the joints, as a layout prescribes."""

from collections.abc import Sequence

import numpy as np

from motorium.core.arrays import Array, Mask
from motorium.core.errors import MotoriumError
from motorium.logs.formats.recording import Recording
from motorium.logs.layout import Layout, PerJoint, per_joint

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_EPOCH = 1e8  # s: larger stamps count from 1970
_BLOCK_ROWS = 65536


def seconds(recording: Recording, layout: Layout) -> tuple[Array | None, int]:
    """Return the stamps [s], and the whole seconds taken off them to keep their precision."""
    stamps = recording.signals.pop("time", None)
    if layout.static:
        return None, 0
    if layout.rate is not None:
        assert recording.ticks is not None
        return recording.ticks / layout.rate, 0
    if stamps is None:
        if "approach" in recording.signals:
            return None, 0
        raise MotoriumError(
            "found no column called time. In a layout, name it (columns.time = 0), give the rows "
            "per second (rate = 1000), or say that the rows are separate poses (static = true)"
        )
    stamps = stamps[:, 0]
    by_size = [unit for unit, count in PER_SECOND.items() if stamps[0] > 5 * _EPOCH * count]
    per_second = PER_SECOND[recording.time_unit or layout.time_unit or ["s", *by_size][-1]]
    origin = 0
    if per_second > 1 and stamps[0] > _EPOCH * per_second:
        origin = int(stamps[0] // per_second)
    return (stamps - origin * per_second) / per_second, origin


def to_joints(
    signals: dict[str, Array], layout: Layout, names: Sequence[str], revolute: Mask
) -> Array | None:
    """Convert `signals` in place, and return motor velocity over joint velocity if it is stated."""
    unit = np.where(revolute, np.pi / 180, 1.0) if layout.angle_unit == "deg" else None
    for signal in ("q", "dq", "ddq"):
        if unit is not None and signal in signals:
            signals[signal] *= unit
    for signal, key in (("dq", "velocity_scale"), ("tau", "gains")):
        if getattr(layout, key) is not None:
            factors = per_joint(key, getattr(layout, key), names, 1.0)
            if not factors.all():
                raise MotoriumError(f"{key} in the layout must not be zero")
            if signal in signals:
                signals[signal] *= factors
    gear = _matrix("gear", layout.gear, len(names))
    if gear is not None:
        for signal, values in signals.items():
            right = gear if signal == "tau" else np.linalg.inv(gear).T
            for start in range(0, len(values), _BLOCK_ROWS):
                values[start : start + _BLOCK_ROWS] @= right
    if "approach" in signals:
        np.sign(signals["approach"], out=signals["approach"])
    if layout.offsets is not None:
        offsets = per_joint("offsets", layout.offsets, names, 0.0)
        signals["q"] += offsets if unit is None else offsets * unit
    if layout.effort_signs is not None and "tau" in signals:
        signals["tau"] *= _signs("effort_signs", layout.effort_signs, names)
    coupling = _matrix("coupling", layout.coupling, len(names)) if gear is None else gear
    if layout.directions is None:
        return coupling
    directions = _signs("directions", layout.directions, names)
    for values in signals.values():
        values *= directions
    return None if coupling is None else coupling * directions


def _signs(key: str, value: PerJoint, names: Sequence[str]) -> Array:
    signs = per_joint(key, value, names, 1.0)
    if (np.abs(signs) != 1).any():
        raise MotoriumError(f"{key} in the layout can hold only 1 and -1, not {value}")
    return signs


def _matrix(key: str, value: list[float] | list[list[float]] | None, size: int) -> Array | None:
    if value is None:
        return None
    if len(value) != size or any(isinstance(row, list) and len(row) != size for row in value):
        raise MotoriumError(f"{key} in the layout needs {size} ratios, or {size} rows of {size}")
    matrix = np.array(value) if isinstance(value[0], list) else np.diag(value)
    if np.linalg.matrix_rank(matrix) < size:
        raise MotoriumError(f"{key} in the layout is singular: some joint turns no motor")
    return matrix
