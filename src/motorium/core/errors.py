"""The exception that all bad input raises."""

from collections.abc import Iterable

_MOST_NAMES_LISTED = 60


class MotoriumError(ValueError):
    """Input that motorium cannot use. The message names the cause and, if known, the remedy."""


def listing(names: Iterable[object]) -> str:
    """Return the names separated by commas, cut short if they would flood a message."""
    words = [str(name) for name in names]
    shown = ", ".join(words[:_MOST_NAMES_LISTED]) or "none"
    hidden = len(words) - _MOST_NAMES_LISTED
    return f"{shown} and {hidden} more" if hidden > 0 else shown


def unknown_name(kind: str, name: object, known: Iterable[str]) -> MotoriumError:
    """Return the error for a `kind` of thing, such as "frame", that goes by no such name."""
    return MotoriumError(f"no {kind} {name!r}; the choices are {listing(known)}")
