"""What a check has to say about a log or a robot."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """One thing that is not as it seems.

    Attributes:
        code: a stable name for the kind of finding, such as "velocity-sign".
        severity: a "note" changes nothing, "repaired" had one right answer, and "stop" would
            lead to a wrong model.
        message: what was seen, and what was done about it.
        remedy: the layout line that settles it, if there is one.
    """

    code: str
    severity: Literal["note", "repaired", "stop"]
    message: str
    remedy: str | None = None
