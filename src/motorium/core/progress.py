"""Saying what a long job is doing."""

import logging

LOGGER = "motorium.progress"


def report_step(step: str) -> None:
    """Log the step that starts now. The command line shows it; a program can listen for it."""
    logging.getLogger(LOGGER).info("%s", step)
