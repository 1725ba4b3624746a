"""The time and memory of every public call and command, as robots and logs grow.

Times are of the processor, summed over threads, with kernels already compiled. Memory is the peak
that a call adds, or all that a command takes; it is measured on Linux only. `demo` and `view` have
one size, and are not timed here.
"""

import argparse
import logging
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
SLOW = 0.5  # s beyond which a call is made only once, if its kernels are loaded
# The logs' lengths [s] for each number of joints, with which a whole run takes about five minutes.
LENGTHS = {3: (10,), 7: (10, 120, 3600), 30: (10,)}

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


def run_call(call, spell):
    """Return the mean seconds of a call that is repeated for a spell, and the bytes it adds."""
    before, start, count = own_peak(reset=True), time.process_time(), 0
    while not count or time.process_time() - start < spell:
        for _ in range(count or 1):
            call()
        count += count or 1
    return (time.process_time() - start) / count, own_peak() - before


class Timer:
    """Measures calls, and keeps the messages of those that were refused."""

    def __init__(self, folder):
        self.folder, self.refusals, self._loaded = folder, [], set()

    def cell(self, name, prepare, rig, *recording):
        """Return a call's time and memory in words."""
        try:
            seconds, size = self._measure(prepare, prepare(rig, *recording))
        except mt.MotoriumError as error:
            self.refusals.append(f"{name}, {rig.n} joints: {error}")
            return "refused"
        return in_words(seconds) + f", {size / 1e6:.0f} MB" * (size > 5e6)

    def _measure(self, prepare, call):
        if isinstance(call, list):
            return run_command(call, self.folder)
        seconds, size = run_call(call, 0.0)
        if seconds < SLOW or prepare not in self._loaded:
            seconds, size = run_call(call, SPELL)
        self._loaded.add(prepare)
        return seconds, size


def in_words(seconds):
    unit, scale = ("s", 1) if seconds > 1 else ("ms", 1e3) if seconds > 1e-3 else ("us", 1e6)
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def print_row(name, cells):
    print(f"{name:40}", *(f"{cell:>18}" for cell in cells), flush=True)


def command_line():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", default="", metavar="PATTERN", help="a regular expression for the calls' names")
    add("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    add("--joints", nargs="+", type=int, choices=LENGTHS, default=list(LENGTHS))
    add("--seconds", nargs="+", type=float, help="the logs' lengths, for every robot")
    add("--rate", type=float, default=100.0, help="of the logs [Hz] (default: 100)")
    return parser.parse_args()


def main(options, folder):
    timer, rigs = Timer(folder), []
    for n in options.joints:
        (folder / str(n)).mkdir()
        rigs.append(Rig(n, folder / str(n)))
    for table in options.tables:
        title, calls = TABLES[table]
        calls = {name: call for name, call in calls.items() if re.search(options.only, name)}
        if calls and table != "log":
            print_row(f"\n{title:40}", (f"{rig.n} joints" for rig in rigs))
            for name, prepare in calls.items():
                print_row(name, [timer.cell(name, prepare, rig) for rig in rigs])
        for rig in rigs if calls and table == "log" else ():
            lengths = options.seconds or LENGTHS[rig.n]
            recordings = [Recording(rig, seconds, options.rate) for seconds in lengths]
            heading = f"{title} of {rig.n} joints at {options.rate:g} Hz"
            print_row(f"\n{heading:40}", (f"{seconds:g} s long" for seconds in lengths))
            for name, prepare in calls.items():
                print_row(name, [timer.cell(name, prepare, rig, x) for x in recordings])
    for refusal in timer.refusals:
        print(refusal, file=sys.stderr)
    return int(bool(timer.refusals))


if __name__ == "__main__":
    logging.disable()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(command_line(), Path(scratch)))
