"""Learn a robot's dynamics from its logs, with uncertainty and nothing to tune."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from motorium.core.errors import MotoriumError as MotoriumError
    from motorium.core.prediction import Prediction as Prediction
    from motorium.logs.log import Log as Log

# Each name is imported on first use, so that the command line starts quickly.
_HOMES = {
    "MotoriumError": "core.errors",
    "Prediction": "core.prediction",
    "Log": "logs.log",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'motorium' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"motorium.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
