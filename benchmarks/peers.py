"""Running peers that need interpreters of their own, so that all take turns in one run.

A *script* is a module with `SOLVERS`, by the name of each one's package, ours first. Run with one
of those names, it answers each line of JSON with a line that starts with "answer ".
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np


class Remote:
    """One solver of a script, in a process of its own."""

    def __init__(self, script, name, python, stack):
        command = [python, script.__file__, name]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        alone = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        self.process = stack.enter_context(subprocess.Popen(command, text=True, env=alone, **pipes))

    def ask(self, **request):
        print(json.dumps(request, default=np.ndarray.tolist), file=self.process.stdin, flush=True)
        for line in self.process.stdout:
            if line.startswith("answer "):
                return json.loads(line.removeprefix("answer "))
        raise RuntimeError(f"{self.process.args} stopped")


def given_pythons():
    """Return the interpreters that MOTORIUM_PEERS lists, as PATH does folders."""
    return [x for x in os.environ.get("MOTORIUM_PEERS", "").split(os.pathsep) if x]


def python_with(name, pythons):
    """Return the first of these interpreters, or else this one, that has a module; or None."""
    for python in (*pythons, sys.executable):
        if not subprocess.run([python, "-c", f"import {name}"], capture_output=True).returncode:
            return python
    return None


def find_solvers(script, pythons, stack):
    """Start each solver in the first interpreter that has it; `stack` ends them."""
    found = {"motorium": Remote(script, "motorium", sys.executable, stack)}
    for name in list(script.SOLVERS)[1:]:
        if python := python_with(name, pythons):
            found[name] = Remote(script, name, python, stack)
        else:
            print(f"{name} is not installed, and is left out.")
    return found


def command_line(description):
    """Return a parser with `--robots` and `--python`, for which the environment can stand in."""
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    robots = os.environ.get("MOTORIUM_ROBOTS")
    parser.add_argument("--robots", type=Path, default=robots, required=robots is None)
    parser.add_argument("--python", nargs="*", default=given_pythons())
    return parser
