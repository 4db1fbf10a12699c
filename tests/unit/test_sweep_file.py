import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import aerotune
from aerotune.platform.sweep import read_settings
from aerotune.search_spaces.library import PRESETS
from aerotune.search_spaces.ranges import Range
from aerotune.trainables.catalogue import BUILT_IN, find_method
from tests.helpers import ROOT, sweep_file

HEAD = "method: rwi-lstm\ndata:\n  path: data.npz\n"
FLIGHTS = "method: rdae\ndata:\n  kind: flights\n  path: x\n"


def read(tmp_path, text):
    (tmp_path / "sweep.yaml").write_bytes(text.encode())
    return read_settings(tmp_path / "sweep.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "serch:\n  trials: 3\n", r"line 4: unknown key 'serch'. Did you mean 'search'"),
        (HEAD + "params:\n  hiden: 3\n", r"line 5: unknown key 'params.hiden'. Did you mean 'hidden'"),
        (HEAD + "trials: 3\n", r"line 4: .*belongs under 'search'"),
        (HEAD + "  kind: flight\n", r"line 4: .*Did you mean 'flights'"),
        (HEAD + "params:\n  hidden: [1, 2]\n", r"line 5: .*choice"),
        (HEAD + "params:\n  learning_rate: {log: [0, 1]}\n", r"line 5: .*greater than 0"),
        (HEAD + "params:\n  epochs: {int: [5, 2]}\n", r"lower end first"),
        (HEAD + "params:\n  hidden: 1\n  hidden: 2\n", r"line 6: 'hidden' is already set on line 5"),
        (HEAD + "search: {metric: acuracy}\n", r"Did you mean 'accuracy'"),
        (HEAD + "name: ../up\n", r"line 4: 'name'"),
        (HEAD + "split: {test: 3}\n", r"share between 0 and 1"),
        (HEAD + "\tseed: 1\n", r"line 4: not valid YAML"),
        (HEAD.replace("rwi-lstm", "rdae"), r"rdae takes flights or cycles"),
        (HEAD.replace("rwi-lstm", "rwi-ltsm"), r"line 1: .*Did you mean 'rwi-lstm'"),
        (FLIGHTS + "  preset: b737-dp\n", r"must state the condition 'fifth_stage'"),
        (FLIGHTS + "  preset: b737-pcto\n", r"Did you mean 'b737-pcot'"),
        (FLIGHTS + "  preset: b737-pcot\n  names: {apu_bled: X}\n", r"Did you mean 'apu_bleed'"),
        (FLIGHTS + "  preset: b737-pcot\n  recorded_unit: kPa\n", r"cannot convert kPa"),
        (FLIGHTS + "  parameter: p\n  conditions:\n    v: {equal: 1}\n", r"line 7: .*Did you mean 'equals'"),
        ("", r"not a sweep file"),
        ("a: " + "[" * 5000, r"over the limit"),
        (
            "a: &a [1,1,1,1,1,1,1,1,1]\n"
            + "".join(f"{b}: &{b} [{f'*{a},' * 9}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)),
            r"over the limit",
        ),
        ("#" * 2**21, r"over the limit of 1 MB"),
    ],
    ids=lambda value: re.sub(r"\W+", "-", value[-30:]),
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(aerotune.InputError, match=message):
        read(tmp_path, text)


def test_values_are_read_by_their_settings_type(tmp_path):
    text = "\ufeffMethod: RWI-LSTM\r\ndata:\r\n  path: sub\\data.npz\r\n  normal: no\r\n"
    text += "split: {test: [007]}\r\nparams:\r\n  learning_rate: {log: [1e-3, 3e-2]}\r\n"
    found = read(tmp_path, text)
    assert (found.file.data.normal, found.file.split.test, found.file.data.path) == (
        "no",
        ("007",),
        tmp_path / "sub/data.npz",
    )
    assert found.own == {"learning_rate": Range("log", (1e-3, 3e-2))}


@pytest.mark.parametrize("method", BUILT_IN)
@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_is_valid(tmp_path, method, preset):
    data = {"path": "x"} | ({"kind": "cycles", "order": "n"} if "cycles" in find_method(method).kinds else {})
    found = read_settings(sweep_file(tmp_path, method=method, preset=preset, data=data))
    assert preset != "paper" or not found.preset


@pytest.mark.parametrize("path", sorted((ROOT / "examples").rglob("*.yaml")), ids=lambda path: path.stem)
def test_every_example_is_valid(path):
    assert read_settings(path).file.data.path.is_relative_to(ROOT / "examples")


@settings(max_examples=300)
@given(st.sampled_from(["b737", "cwru", "dashlink"]), st.integers(0, 10**6))
def test_damaged_files_never_crash_the_parser(tmp_path_factory, name, seed):
    random = np.random.default_rng(seed)
    tokens = re.split(r"(\w+|\S)", (ROOT / "examples" / f"{name}.yaml").read_text())
    for _ in range(random.integers(1, 4)):
        tokens[random.integers(len(tokens))] = random.choice(
            ["", "[]", "{}", "null", "-1", "nan", "[1, [2]]", "{a: {b: 1}}", "*a", "!!python/none", ":", "\0", "1e999"]
        )
    try:
        assert read(tmp_path_factory.mktemp("fuzz"), "".join(tokens)).file.name == "sweep"
    except aerotune.InputError as error:
        assert "sweep.yaml" in str(error)


def test_two_methods_of_one_name_do_not_mix(tmp_path):
    source = "from aerotune.trainables import logistic\n\nclass Mine(logistic.Logistic):\n    where = {!r}\n"
    for name in ("first", "second", "first"):
        file = sweep_file(tmp_path / name, method="same_name:Mine", data={"path": "x"})
        (tmp_path / name / "same_name.py").write_text(source.format(name))
        assert read_settings(file).method.where == name
