"""The time and memory of every public call and command, as robots and logs grow.

Times are of the processor, summed over threads, with kernels already compiled. Memory is the peak
that a call adds, or all that a command takes; it is measured on Linux only. A longer log is left
out if those before show that it would exceed the patience. `demo` and `view` are not timed here.
"""

import argparse
import logging
import math
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import motorium as mt
from benchmarks import call_list
from benchmarks.workload import Recording, Rig

TABLES = {
    "sample": ("One sample", call_list.ONE_SAMPLE),
    "batch": (f"A batch of {call_list.BATCH} rows", call_list.BATCHES),
    "job": ("Whole jobs", call_list.WHOLE_JOBS),
    "log": ("Along logs", call_list.ALONG_LOGS),
}
STATUS = Path("/proc/self/status")
SPELL = 0.05  # s for which a quick call is repeated

# A child's `ru_maxrss` starts from its parent's, so the command tells its own peak.
COMMAND = f"""import atexit, os, sys
if os.path.exists("{STATUS}"):
    atexit.register(lambda: print(open("{STATUS}").read(), file=sys.stderr))
from motorium.cli.app import launch
launch()"""


def peak(status):
    """Return the peak memory [bytes] in the text of a process's status, or else zero."""
    found = re.search(r"VmHWM:\s*(\d+) kB", status)
    return 1024 * int(found[1]) if found else 0


def own_peak(reset=False):
    if not STATUS.exists():
        return 0
    if reset:
        STATUS.with_name("clear_refs").write_text("5")
    return peak(STATUS.read_text())


def run_command(arguments, folder):
    """Return the seconds and bytes that a command takes."""
    command = [sys.executable, "-c", COMMAND, *map(str, arguments)]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise mt.MotoriumError(done.stderr.partition("Name:\t")[0].strip())
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, peak(done.stderr)


def run_call(call):
    """Return the mean seconds of a call, and the bytes that it adds."""
    before, start, count, rounds = own_peak(reset=True), time.process_time(), 0, 1
    while (seconds := time.process_time() - start) < SPELL:
        for _ in range(rounds):
            call()
        count, rounds = count + rounds, count + rounds
    return seconds / count, own_peak() - before


class Timer:
    """Measures cells, and keeps what went wrong in them."""

    def __init__(self, folder):
        self.folder, self.refusals, self._warm = folder, [], set()

    def cell(self, name, prepare, rig, *recording):
        """Return the seconds that a call takes, and the words for its time and memory."""
        try:
            call = prepare(rig, *recording)
            if isinstance(call, list):
                seconds, size = run_command(call, self.folder)
            else:
                if (name, rig.n) not in self._warm and not (recording and name in self._warm):
                    call()  # loads its kernels
                self._warm |= {name, (name, rig.n)}
                seconds, size = run_call(call)
        except mt.MotoriumError as error:
            self.refusals.append(f"{name}, {rig.n} joints: {error}")
            return math.inf, "refused"
        return seconds, in_words(seconds) + f", {size / 1e6:.0f} MB" * (size > 5e6)


def in_words(seconds):
    unit, scale = ("s", 1) if seconds > 1 else ("ms", 1e3) if seconds > 1e-3 else ("us", 1e6)
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def print_row(name, cells):
    print(f"{name:40}", *(f"{cell:>18}" for cell in cells), flush=True)


def along_logs(timer, name, prepare, recordings, patience):
    """Yield a cell for each log. Time is foreseen along the line through the last two."""
    measured = []
    for recording in recordings:
        if measured:
            (x0, t0), (x1, t1) = [(0, measured[0][1]), *measured][-2:]
            if not t1 + (t1 - t0) * (recording.seconds - x1) / (x1 - x0) <= patience:
                yield "left out"
                continue
        seconds, words = timer.cell(name, prepare, recording.rig, recording)
        measured.append((recording.seconds, seconds))
        yield words


def command_line():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", default="", metavar="PATTERN", help="a regular expression for the calls' names")
    add("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    add("--joints", nargs="+", type=int, choices=(3, 7, 30), default=(3, 7, 30))
    add("--seconds", nargs="+", type=float, default=(10, 300, 3600), help="the logs' lengths")
    add("--rate", type=float, default=100.0, help="of the logs [Hz] (default: 100)")
    add("--patience", type=float, default=6.0, help="for one call [s] (default: 6)")
    return parser.parse_args()


def main(options, folder):
    timer, rigs = Timer(folder), []
    for n in options.joints:
        (folder / str(n)).mkdir()
        rigs.append(Rig(n, folder / str(n)))
    lengths = sorted(set(options.seconds))
    for table in options.tables:
        title, calls = TABLES[table]
        calls = {name: call for name, call in calls.items() if re.search(options.only, name)}
        if calls and table != "log":
            print_row(f"\n{title:40}", (f"{rig.n} joints" for rig in rigs))
            for name, prepare in calls.items():
                print_row(name, [timer.cell(name, prepare, rig)[1] for rig in rigs])
        for rig in rigs if calls and table == "log" else ():
            recordings = [Recording(rig, seconds, options.rate) for seconds in lengths]
            heading = f"{title} of {rig.n} joints at {options.rate:g} Hz"
            print_row(f"\n{heading:40}", (f"{seconds:g} s long" for seconds in lengths))
            for name, prepare in calls.items():
                print_row(name, along_logs(timer, name, prepare, recordings, options.patience))
    for refusal in timer.refusals:
        print(refusal, file=sys.stderr)
    return int(bool(timer.refusals))


if __name__ == "__main__":
    logging.disable()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(command_line(), Path(scratch)))
