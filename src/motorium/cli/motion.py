"""Commands that take a problem file to a motion."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Typer

from motorium.cli import options

commands = Typer()

Problem = Annotated[
    Path, Argument(metavar="PROBLEM", help="A TOML file with the robot, tasks and obstacles.")
]


@commands.command()
def ik(
    problem: Problem,
    seed: options.Seed = 0,
    report: options.Report = None,
    as_json: options.Json = False,
) -> None:
    """Find a posture that meets a problem's tasks."""
    from motorium.cli.running import run
    from motorium.workflows.posing import solve_file

    run(
        lambda: solve_file(problem, seed=seed),
        reads=[problem],
        writes=[],
        report=report,
        as_json=as_json,
    )
