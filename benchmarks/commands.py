"""Whole commands, beside the same job in Python and the scikit-learn script that a user would write.

Every run is a new process, with compiled code cached and no encoded text cached.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import command_inputs as inputs
from benchmarks.common import ROOT, checkout_environment, duration, heading, row

SCRIPTS = "benchmarks.command_scripts"
LONG = 5  # seconds; what takes longer is timed once
LIMIT = 120  # seconds, after which a scikit-learn script is stopped
COMMANDS = {
    "train": "train {labelled} -o model.usvm",
    "predict": "predict model.usvm {pile} -o answers.csv",
    "compare": "compare {labelled}",
    "check": "check {labelled}",
    "pile": "train {labelled} --unlabelled {pile} --reject-rate 0.1 -o pile.usvm",
    "suggest": "suggest {labelled} --unlabelled {pile} -o next.csv",
    "discover": "discover {labelled} --unlabelled {pile}",
}
# For each input: what makes it, the encoder, the sizes and the jobs.
INPUTS = {
    "table": (inputs.letters, "columns", (1, 10), COMMANDS),
    "short texts, TF-IDF": (inputs.requests, "tfidf", (1, 10), COMMANDS),
    "short texts": (inputs.requests, "auto", (1, 10), COMMANDS),
    "long texts, TF-IDF": (inputs.posts, "tfidf", (1, 10), COMMANDS),
    "images": (inputs.digits, "pixels", (1, 10), COMMANDS),
    "loans": (inputs.loans, "columns", (1,), ["train"]),
    "many categories": (inputs.many_categories, "columns", (1,), ["train"]),
    "all letters": (inputs.all_letters, "columns", (1,), ["train"]),
}
# The process reports its own peak, since the one in its rusage is inherited from this process.
MEASURED = """
import atexit, runpy, sys
peak = lambda: open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
atexit.register(lambda: open("peak", "w").write(peak()))
sys.argv.pop(0)
runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
"""


def run_once(arguments, folder, checkout, limit):
    """The seconds, or infinity past the limit."""
    with tempfile.TemporaryDirectory() as cache:
        environment = checkout_environment(checkout) | {"USVM_CACHE": cache}
        line, start = [sys.executable, "-c", MEASURED, *arguments], time.perf_counter()
        try:
            subprocess.run(line, cwd=folder, env=environment, check=True, capture_output=True, timeout=limit)
        except subprocess.TimeoutExpired:
            return float("inf")
        return time.perf_counter() - start


def measured(arguments, folder, runs, checkout=ROOT, limit=None):
    """The median seconds, and the peak memory."""
    seconds = [run_once(arguments, folder, checkout, limit)]
    seconds += [run_once(arguments, folder, checkout, limit) for _ in range(runs - 1) if seconds[0] < LONG]
    return statistics.median(seconds), f"{int((folder / 'peak').read_text()) / 2**20:.1f} GB"


def cells_of(job, encoder, files, folder, options, runs_script):
    """The row's cells, and whether the scikit-learn script was run and finished."""
    command = ["usvm", *COMMANDS[job].format(labelled=files[0], pile=files[1]).split()]
    command += ["--encoder", encoder] if encoder == "tfidf" and job != "predict" else []
    if options.baseline:
        before = measured(command, folder, options.runs, options.baseline)
    seconds, memory = measured(command, folder, options.runs)
    cells = [duration(seconds), memory]
    cells += [duration(before[0]), before[1]] if options.baseline else []
    if options.rivals == "none":
        return cells, False
    arguments = job, encoder, *files
    cells.append(duration(measured([SCRIPTS, "usvm", *arguments], folder, options.runs)[0]))
    if not runs_script:
        return [*cells, "not run", ""], False
    script = measured([SCRIPTS, "sklearn", *arguments], folder, options.runs, limit=LIMIT)[0]
    if script <= LIMIT:
        return [*cells, duration(script), f"{script / seconds:.1f}"], True
    return [*cells, f"over {LIMIT} s", f"over {LIMIT / seconds:.1f}"], False


def run(options):
    baseline = ["baseline", "its peak memory"] if options.baseline else []
    rivals = [] if options.rivals == "none" else ["in Python", "scikit-learn", "the command's speed-up"]
    heading("input", "size", "job", "command", "peak memory", *baseline, *rivals)
    for name, (make, encoder, scales, jobs) in INPUTS.items():
        for scale in scales:
            wanted = [job for job in jobs if options.only in f"{name}: ×{scale}: {job}"]
            if not wanted:
                continue
            with tempfile.TemporaryDirectory() as folder:
                files = inputs.write(make, scale, Path(folder))
                has_trained = True  # every other script needs the one that trains, or most of its work
                for job in ["train", *wanted] if wanted[0] == "predict" else wanted:
                    cells, has_finished = cells_of(job, encoder, files, Path(folder), options, has_trained)
                    has_trained = has_finished if job == "train" else has_trained
                    row(name, f"×{scale}", job, *cells)
