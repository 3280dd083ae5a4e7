import os
import queue
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.main import get_command

from usvm._cli import terminal
from usvm._cli.app import app
from usvm._features.schema import Schema
from usvm._runtime.errors import InputError
from usvm._runtime.progress import batches


@pytest.mark.parametrize("label", ["positive", "a positive test", "it's positive", "'a' \"positive\""])
def test_a_quoted_label_is_not_spelled_as_a_flag(label):
    advice = InputError(f"The class's name is {label!r}, not nonpositive: set positive.", "positive")
    assert terminal.with_flags(advice) == f"The class's name is {label!r}, not nonpositive: set --positive."


def test_the_help_names_a_value_for_every_flag_but_the_switches():
    for command in get_command(app).commands.values():
        for option in command.params:
            assert bool(option.metavar) != getattr(option, "is_flag", False), option.name


def test_help_and_version_import_nothing_heavy():
    code = (
        "import sys; from usvm._cli import main; main([]); main(['compare', '--help']); main(['--version']); "
        "sys.exit(bool({'numpy', 'sklearn', 'numba', 'pandas'} & sys.modules.keys()))"
    )
    done = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True)
    assert "--universum" in done.stdout
    assert done.stdout.endswith(f"usvm {version('usvm')}\n")


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("compare", 2, "usvm compare --help"),
        ("compare train --kernel cubic", 2, "'cubic'"),
        ("compare '[red]absent\x1b'", 1, r"[red]absent\x1b: does not exist"),
        ("compare train --universum averages", 1, "neither a file nor a generator (feature-resampling"),
        ("compare train --universum unit-vectors:5", 1, "no parameter 'n_samples'"),
        ("compare train --universum uniform-noise:many", 1, "uniform-noise:many: n_samples must be"),
        ("compare train --unknown other", 1, "needs --reject-rate"),
        ("compare train --universum none --universum u", 1, "cannot be combined with"),
        ("compare train --train-size 400", 1, "--train-size"),
        ("compare train --c-universum 1", 1, "give both"),
        ("compare train --scoring best", 1, "balanced_accuracy"),
        ("compare train --class-weight 7=2", 1, "'7=2'"),
        ("compare train --groups 1", 1, "tables only"),
        ("compare table.csv --groups size", 1, "line 2: the group"),
        ("compare train --plot p.bmp", 1, ".png"),
        ("compare train --report a.png --plot ./a.png", 1, "two outputs"),
        ("compare absent --report nowhere/r.html", 1, "r.html: cannot be written"),
        ("train train -o ./train", 1, "one of the inputs"),
        ("train train -o u --universum u", 1, "one of the inputs"),
        ("train train -o .", 1, "folder"),
        ("train train -o m -C 0", 1, "C must be"),
        ("train train -o m --degree 2", 1, "--kernel poly"),
        ("train train -o m --c-universum 1", 1, "needs a Universum"),
        ("predict train test", 1, "not a usvm model"),
        ("predict train test -o test", 1, "one of the inputs"),
        ("diagnose train --epsilon 0", 1, "plain SVM"),
        ("generate train -o made --universum u", 1, "not a generator"),
    ],
)
def test_an_error_is_one_line_and_changes_no_file(usvm, line, status, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    printed = usvm(line, status)
    last = printed.err.splitlines()[-1]
    assert last.startswith("Error: ")
    assert message in last
    assert not printed.out
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.filterwarnings("default")
def test_a_warning_is_one_line(usvm):
    lines = usvm("train train -o m -C 1 --tol 1e-300 --max-time 1e-9").err.splitlines()
    assert len(lines) == 3
    assert lines[1].startswith("Warning: The solver stopped")


def test_running_out_of_memory(usvm, monkeypatch):
    def fail(*_, **__):
        raise MemoryError

    monkeypatch.setattr("usvm._solver.engine.engine.Engine.fit", fail)
    assert "Error: Out of memory" in usvm("train train -o m -C 1", 1).err


def test_ctrl_c_leaves_the_old_file(usvm, monkeypatch, small_pieces):
    usvm("train train -o m -C 1")
    usvm("predict m train -o p.csv")
    old = Path("p.csv").read_text()
    before, decide, batches = set(os.listdir()), Schema.features, []

    def interrupted(*arguments, **options):
        if batches:
            raise KeyboardInterrupt
        batches.append(decide(*arguments, **options))
        return batches[0]

    monkeypatch.setattr(Schema, "features", interrupted)
    usvm("predict m test -o p.csv", 130)
    assert (set(os.listdir()), Path("p.csv").read_text()) == (before, old)


def test_a_closed_pipe_is_quiet(usvm):
    usvm("train train -o m -C 1")
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "usvm", "predict", "m", "test"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.stderr == b""


def test_a_log_gets_lines_of_progress(monkeypatch):
    lines = queue.Queue()
    monkeypatch.setattr(terminal, "_PAUSES", [0.01])
    monkeypatch.setattr(terminal, "sys", SimpleNamespace(stderr=SimpleNamespace(write=lines.put)))
    with terminal.progress("Tuning"):
        for item in batches("abc", 1, "Encoding"):
            while item == "c" and "2 of 3" not in (line := lines.get(timeout=60)):
                pass
    assert re.fullmatch(r"Tuning: \d+ s so far. Encoding: 2 of 3 steps done.\n", line)
