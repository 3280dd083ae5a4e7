"""usvm beside its floor, an older checkout, scikit-learn and scikit-learn-intelex, in one run."""

import statistics
import subprocess
import sys

from benchmarks.common import checkout_environment, duration, heading, row, timed
from benchmarks.workloads import WORKLOADS, median_time

LONG = 5  # seconds; a rival that takes longer is timed once


def baseline_time(checkout, name, runs):
    command = [sys.executable, "-m", "benchmarks.workloads", name, str(runs)]
    return float(subprocess.check_output(command, env=checkout_environment(checkout)))


def rival_time(call, runs):
    first, result = timed(call, 1)
    if first > LONG:
        return first, result
    repeats = max(runs, min(int(1 / first), 1000))
    return statistics.median(timed(call, 1)[0] for _ in range(repeats)), result


def against_rivals(work, result, ours, options):
    """The cells of each rival: its name and time, our speed-up, and how far its objective is above ours."""
    for rival, is_slow, prepare in work.rivals(result) if options.rivals != "none" else []:
        if is_slow and options.rivals == "quick":
            continue
        seconds, theirs = rival_time(prepare(), options.runs)
        objective = work.objective(theirs)
        excess = "" if objective is None else f"{objective / work.objective(result) - 1:+.3%}"
        yield rival, duration(seconds), f"{seconds / ours:.3g}×", excess


def run(options):
    rival_rows = []
    heading("work", "usvm", "floor", *(["baseline", "speed-up"] if options.baseline else []))
    for name, prepare in WORKLOADS.items():
        if options.only not in name:
            continue
        work = prepare()
        ours, result = median_time(work, options.runs)
        floor = work.floor(result)
        cells = [duration(ours), "" if floor is None else duration(floor)]
        if options.baseline:
            before = baseline_time(options.baseline, name, options.runs)
            cells += [duration(before), f"{before / ours:.3g}×"]
        row(name, *cells)
        rival_rows += [(name, *cells) for cells in against_rivals(work, result, ours, options)]
    if rival_rows:
        print()
        heading("work", "rival", "its time", "usvm's speed-up", "its objective above usvm's")
        for cells in rival_rows:
            row(*cells)
