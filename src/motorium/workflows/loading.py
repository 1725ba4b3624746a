"""Opening any file that motorium saved."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from motorium.core.archive import damaged, read_archive
from motorium.core.errors import MotoriumError
from motorium.core.files import PathLike

if TYPE_CHECKING:
    from motorium.dynamics.model import Dynamics

# Each kind of file, and the module and class that open it.
_KINDS = {
    "bank": ("context.discrete.bank", "Bank"),
    "dynamics": ("dynamics.model", "Dynamics"),
    "lwpr": ("learn.lwpr", "LWPR"),
}


def load(path: PathLike) -> Any:
    """Return the object saved at `path`, whatever its kind. Loading never runs code."""
    kind, state = read_archive(path)
    if not isinstance(kind, str) or kind not in _KINDS:
        raise MotoriumError(f"{path} holds a {kind!r}, which this motorium cannot open; upgrade it")
    module, name = _KINDS[kind]
    try:
        return getattr(import_module(f"motorium.{module}"), name).from_state(state)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise damaged(path) from error


def load_dynamics(path: PathLike, context: str | None = None) -> "Dynamics":
    """Return the one dynamics model that the file at `path` holds."""
    from motorium.dynamics.model import Dynamics

    found = load(path)
    if not isinstance(found, Dynamics):
        raise MotoriumError(f"{path} holds no dynamics model; make one with motorium fit")
    if context is not None:
        raise MotoriumError(f"{path} holds a single model, so --context does not apply")
    return found
