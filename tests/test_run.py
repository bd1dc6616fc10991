"""How `./run` installs, with stand-ins for Python, pip and the machine. Nothing is downloaded."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

CPU, TESTED, PACKAGE = "torch==2.13.0+cpu", "torch==2.13.0", "[test]"
PYTORCH_INDEX = "/whl/cpu"

# pip logs the last word of each install, and finds only what $AVAILABLE lists.
PROGRAMS = {
    "uname": "echo $SYSTEM",
    "nvidia-smi": "exit $NO_GPU",
    "python3": '[ "$1" = -c ] && exit $WRONG_PYTHON; mkdir -p "$3"; ln -s "$STUBS" "$3/bin"',
    "gluonts-tfc": 'echo "ran $*"',
    "pip": """
        [ "$1" = show ] && exit $NO_TORCH
        echo "${!#}" >> "$STUBS/log"
        [[ " $* " == *" -q"* ]] || echo Downloading
        for each in $AVAILABLE; do [[ "${!#}" == *"$each" ]] && exit 0; done
        echo "ERROR: No matching distribution" >&2; exit 1
    """,
}


@pytest.fixture
def run(tmp_path):
    stubs = tmp_path / "stubs"
    stubs.mkdir()
    (stubs / "log").touch()
    for name, script in PROGRAMS.items():
        (stubs / name).write_text(f"#!/usr/bin/env bash\n{script}\n")
        (stubs / name).chmod(0o755)
    for name in ("run", "pyproject.toml"):
        shutil.copy(Path(__file__).parents[1] / name, tmp_path)

    def run(available, **changes):
        machine = {"SYSTEM": "Linux", "NO_GPU": "1", "NO_TORCH": "1", "WRONG_PYTHON": "0"}
        places = {"PATH": f"{stubs}:{os.environ['PATH']}", "STUBS": str(stubs)}
        variables = machine | changes | places | {"AVAILABLE": " ".join(available)}
        command = ["bash", tmp_path / "run", "--help"]
        finished = subprocess.run(command, env=variables, capture_output=True, text=True)
        return finished, (stubs / "log").read_text().splitlines()

    return run


@pytest.mark.parametrize(
    ("machine", "available", "asked"),
    [
        ({}, [CPU, TESTED], [CPU]),
        ({}, [PYTORCH_INDEX, TESTED], [CPU, PYTORCH_INDEX]),
        ({}, [TESTED], [CPU, PYTORCH_INDEX, TESTED]),
        ({"NO_GPU": "0"}, [CPU, TESTED], [TESTED]),
        ({"SYSTEM": "Darwin"}, [TESTED], [TESTED]),
        ({"SYSTEM": "Darwin"}, [], [TESTED]),
        ({"NO_TORCH": "0"}, [CPU, TESTED], []),
    ],
    ids=["mirror", "Linux", "PyPI alone", "GPU", "macOS", "macOS 13", "own torch"],
)
def test_torch_suits_the_machine_and_progress_stays_out_of_the_results(
    run, machine, available, asked
):
    finished, log = run([*available, PACKAGE], **machine)
    assert len(log) == len(asked) + 1 and all(map(str.endswith, log, [*asked, PACKAGE]))
    assert finished.stdout == "ran --help\n"
    assert finished.stderr.count("Downloading") == len(log) and "ERROR" not in finished.stderr
    assert ("gigabytes" in finished.stderr) == (len(asked) == 3)
    assert run([])[1] == log  # the second use installs nothing


def test_a_failed_installation_says_where_to_look_and_is_tried_again(run):
    finished, _ = run([], SYSTEM="Darwin")
    assert finished.returncode == 1 and "docs/platforms.md" in finished.stderr
    assert run([PACKAGE], SYSTEM="Darwin")[0].stdout == "ran --help\n"


def test_another_python_is_refused_before_any_download(run):
    finished, log = run([CPU, PACKAGE], WRONG_PYTHON="1")
    assert finished.returncode == 1 and "PYTHON=python3.12" in finished.stderr and log == []
