"""The manual's commands, and what earlier releases stored."""

import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
import sysconfig
import venv
from contextlib import closing

import pytest
import typer

import aerotune
from aerotune.cli.app import app
from aerotune.data.bearing_simulator import simulate_bearings
from aerotune.platform.sweep import read_settings
from aerotune.trainables.model import Model
from tests.helpers import ROOT, cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(text):
    return [shlex.split(line, comments=True)[1:] for line in text.splitlines() if line.startswith("aerotune ")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_sweep_files_validate_and_links_lead_somewhere(page, tmp_path):
    for arguments in commands("".join(blocks(page, "bash"))):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        assert command.make_context(command.name, arguments).params
    for text in (text for text in blocks(page, "yaml") if "method:" in text):
        (tmp_path / "sweep.yaml").write_text(text)
        assert read_settings(tmp_path / "sweep.yaml").preset
    assert all((page.parent / target).exists() for target in re.findall(r"\]\(([^)#]+)", page.read_text()))


def test_the_readme_from_init_to_predictions(tmp_path):
    simulate_bearings(tmp_path / "bearings", seconds=1)
    simulate_bearings(tmp_path / "new", bearings=4, seconds=1, seed=1)
    for arguments in commands(blocks(ROOT / "README.md", "bash")[1]):
        cli(*arguments, cwd=tmp_path)
    assert len((tmp_path / "predictions.csv").read_text().splitlines()) == 9


def test_a_wheel_works_outside_the_checkout(tmp_path):
    shutil.copytree(ROOT / "aerotune", tmp_path / "source/aerotune", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path / "source")
    venv.create(tmp_path / "env")
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "--python",
            tmp_path / "env/bin/python",
            "install",
            "-q",
            "--no-deps",
            tmp_path / "source",
        ],
        check=True,
    )
    shutil.rmtree(tmp_path / "source")
    # It borrows this environment's libraries, which come after its own aerotune.
    [packages] = tmp_path.glob("env/lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    for command in ("demo rdae --trials 4", "report demo-rdae", "cluster recipe kuberay"):
        ran = subprocess.run(
            [tmp_path / "env/bin/aerotune", *command.split()], cwd=tmp_path, capture_output=True, text=True
        )
        assert ran.returncode == 0, ran.stderr
    assert (packages / "aerotune/py.typed").exists()


@pytest.mark.parametrize(
    "folder", sorted((ROOT / "tests/stored").glob("*/*/")), ids=lambda folder: f"{folder.parent.name}-{folder.name}"
)
def test_stored_records_open_and_their_models_give_the_stored_outputs(folder, home):
    (home / "sweeps" / folder.name).mkdir(parents=True)
    with closing(sqlite3.connect(home / "sweeps" / folder.name / "record.db")) as database:
        database.executescript((folder / "record.sql").read_text())
    assert aerotune.status(folder.name)["state"] == "finished"
    assert aerotune.report(folder.name)["notes"] == []
    assert aerotune.promote(folder.name, force=True, reason="a tiny sample")["version"] == 1
    # Loading checks the probe's outputs.
    assert Model.load(folder).method_name == folder.name
