"""Recording and logging findings, and raising on those that would give a wrong model."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeVar

from motorium.core import MotoriumError
from motorium.logs.finding import Finding
from motorium.logs.log import Log

AnyLog = TypeVar("AnyLog", bound=Log)

# True of many good logs, so they are logged as information and not as warnings.
_INFORMATIONAL = (
    "no-motion",
    "still-joints",
    "gaps",
    "stamp-order",
    "load-change",
    "likely-load-change",
)


def with_finding(log: AnyLog, finding: Finding, **repairs: Any) -> AnyLog:
    """Return the log with `repairs` to its fields, and `finding` in place of one with its code."""
    if not repairs and finding in log.findings:
        return log
    others = tuple(earlier for earlier in log.findings if earlier.code != finding.code)
    return replace(log, findings=(*others, finding), **repairs)


def is_about_effort(finding: Finding) -> bool:
    """Return whether a finding leaves the log fit for uses that need only its motion."""
    return finding.code.startswith("effort-")


def describe(finding: Finding) -> str:
    """Return a finding's message, followed by its layout line if it has one."""
    remedy = f" In the layout: {finding.remedy}" if finding.remedy else ""
    return finding.message + remedy


def announce(name: str, findings: Iterable[Finding]) -> None:
    """Tell the user of each finding in the log called `name`, and raise on those that stop."""
    stops = []
    for finding in findings:
        if finding.severity == "stop":
            stops.append(describe(finding))
        else:
            level = logging.INFO if finding.code in _INFORMATIONAL else logging.WARNING
            logging.getLogger("motorium").log(level, "%s: %s", name, describe(finding))
    if stops:
        raise MotoriumError(f"{name}: " + "\n".join(stops))
