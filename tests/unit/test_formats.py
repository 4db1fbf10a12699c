"""The file formats of the field, and `init` on them."""

import json

import fsspec
import h5py
import jsonschema
import nptdms
import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.io import wavfile

import aerotune
from aerotune.platform.sweep import open_sweep
from tests.helpers import ROOT, cli, real_data, sequences, sweep_file

SIGNAL = (np.random.default_rng(0).integers(-9000, 9000, 600) / 2**15).astype(np.float32)
TABLE = pd.DataFrame({"Time (s)": np.arange(600) / 1000, "Acc X": SIGNAL.astype(float)})


def save_tdms(path):
    with nptdms.TdmsWriter(path) as writer:
        writer.write_segment([nptdms.ChannelObject("rig", "acc", SIGNAL, {"wf_increment": 0.001})])


def save_hdf5(path):
    with h5py.File(path, "w") as file:
        file["run/acc"], file["run/time"], file["rpm"] = SIGNAL, np.arange(600.0), 1800


SAVERS = {
    "a.wav": lambda path: wavfile.write(path, 1000, (SIGNAL * 2**15).astype(np.int16)),
    "float.WAV": lambda path: wavfile.write(path, 1000, SIGNAL),
    "a.tdms": save_tdms,
    "a.h5": save_hdf5,
    "a.parquet": TABLE.to_parquet,
    "a.xlsx": lambda path: TABLE.to_excel(path, index=False),
    "a.csv": lambda path: TABLE.to_csv(path, index=False),
    "bare.csv": lambda path: TABLE["Acc X"].to_csv(path, index=False, header=False),
    "bare.txt": lambda path: np.savetxt(path, TABLE),
    "bare.tsv": lambda path: TABLE.to_csv(path, index=False, header=False, sep="\t"),
    "commas.csv": lambda path: path.write_text(
        "acc\n" + "".join(f"{value:.12f}\n" for value in SIGNAL).replace(".", ",")
    ),
    "export.csv": lambda path: path.write_text(
        "\ufeffRig 4\n\n" + TABLE.to_csv(index=False, sep=";", decimal=",").replace("\n", "\ns;g\n", 1) + ";\n"
    ),
}


@pytest.mark.parametrize("name", SAVERS)
def test_every_format_gives_the_same_features(tmp_path, name):
    np.save(tmp_path / "clean.npy", SIGNAL)
    SAVERS[name](tmp_path / name)
    clean, found = (
        aerotune.features(sweep_file(tmp_path, data={"path": path})).drop(columns="id") for path in ("clean.npy", name)
    )
    pd.testing.assert_frame_equal(clean, found, rtol=1e-4)


def test_several_signals_are_listed_and_picked_by_name(tmp_path):
    TABLE.assign(**{"Acc Y": 2 * SIGNAL}).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(aerotune.InputError, match="several signals: acc_x, acc_y"):
        aerotune.features(sweep_file(tmp_path, data={"path": "a.csv"}))
    table = aerotune.features(sweep_file(tmp_path, data={"path": "a.csv", "channels": ["Acc Y", "*x"]}))
    np.testing.assert_allclose(table.channel_0_rms, 2 * table.channel_1_rms, rtol=1e-6)


@pytest.fixture
def sounds(tmp_path):
    """A folder for each class, with recordings of several lengths at two rates."""
    for number in range(12):
        (folder := tmp_path / "sounds" / ("ok", "007")[number % 2]).mkdir(parents=True, exist_ok=True)
        rate = 8000 if number < 8 else 16000
        wavfile.write(
            folder / f"{number}.wav",
            rate,
            np.random.default_rng(number).normal(size=rate // 8 + 40 * number).astype(np.float32),
        )
    (tmp_path / "sounds/README.txt").write_text("Recorded in March.")
    return tmp_path / "sounds"


def test_init_on_a_folder_of_short_recordings_at_two_rates(sounds, monkeypatch):
    monkeypatch.chdir(sounds.parent)
    assert "Next: aerotune check sounds.yaml" in cli("init", "rwi-lstm", "--data", "sounds").stdout
    checked = aerotune.check("sounds.yaml")
    assert checked["data"]["sample_rate"] == 8000 and list(checked["split"]["test"]["classes"]) == ["007", "ok"]
    assert checked["estimate"]["seconds"] > 0 and checked["estimate"]["bytes"] > 0
    assert all(any(part in note for note in checked["notes"]) for part in ("Sample rates differ", "through luck"))
    assert "already exists" in cli("init", "bilstm", "--data", "sounds", code=2).stderr


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_manifests_in_other_formats(sounds, suffix):
    names = sorted(path.relative_to(sounds).as_posix() for path in sounds.rglob("*.wav"))
    table = pd.DataFrame({"Path": names, "Label": [name.partition("/")[0] for name in names]})
    table.to_excel(sounds / "m.xlsx", index=False, startrow=2) if suffix == "xlsx" else table.to_parquet(
        sounds / "m.parquet"
    )
    listed, found = (
        open_sweep(sweep_file(sounds.parent, data={"path": path})).task for path in (sounds / f"m.{suffix}", sounds)
    )
    assert listed.identity() == found.identity()


def test_urls_are_mirrored_and_follow_changes(sounds):
    def identity(path):
        return open_sweep(sweep_file(sounds.parent, data={"path": path})).task.identity()

    store = fsspec.filesystem("memory")
    store.put(str(sounds), "/rig", recursive=True)
    store.pipe(
        "/rig/list.csv",
        "".join(
            ["path,label\n", *sorted(f"{p.parent.name}/{p.name},{p.parent.name}\n" for p in sounds.rglob("*.wav"))]
        ).encode(),
    )
    assert identity("memory://rig/list.csv") == identity("memory://rig") == identity(sounds)
    store.rm("/rig/ok/0.wav")
    (sounds / "ok/0.wav").unlink()
    assert identity("memory://rig") == identity(sounds)
    with pytest.raises(aerotune.InputError, match="must hold no credentials") as refusal:
        identity("https://ada:s3cret@127.0.0.1/list.csv")
    assert "s3cret" not in str(refusal.value)


def test_an_archive_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("aerotune.data.array_files.MAX_UNPACKED_BYTES", 2**20)
    np.savez_compressed(tmp_path / "bomb.npz", x=np.zeros((9, 2**18)))
    with pytest.raises(aerotune.InputError, match="over the limit"):
        aerotune.features(sweep_file(tmp_path, data={"path": "bomb.npz"}))


def test_check_names_constant_and_label_like_columns(tmp_path):
    x = np.random.default_rng(0).normal(size=(300, 4, 5))
    x[:, :, 1], x[:, :, 3] = 7, np.arange(300)[:, None] % 3
    notes = " ".join(aerotune.check(sweep_file(tmp_path, data=sequences(tmp_path / "d.npz", x=x)))["notes"])
    assert "feature 1 is constant" in notes and "feature 3 is the label in disguise" in notes


@pytest.mark.parametrize(
    ("method", "name", "path", "expected"),
    [
        ("rwi-lstm", "cwru", ".", {"label": "label"}),
        ("rwi-lstm", "wafer", "wafer.npz", {"label": "label"}),
        ("bilstm", "wafer", "Wafer_TRAIN.tsv", {"layout": "ucr"}),
        ("bilstm", "forda", ".", {"label": "label"}),
        ("rdae", "cmapss", "train_FD001.txt", {"kind": "cycles", "group": "unit", "order": "cycle"}),
        ("rdae", "cmapss", ".", {"kind": "cycles"}),
    ],
)
def test_init_on_real_data(tmp_path, method, name, path, expected):
    written = aerotune.init(method, real_data(name) / path, tmp_path / "sweep.yaml")
    assert expected.items() <= yaml.safe_load(written["text"])["data"].items()


def test_init_on_flights(tmp_path, fleet):
    data = yaml.safe_load(aerotune.init("rdae", fleet["path"], tmp_path / "sweep.yaml")["text"])["data"]
    assert (data["kind"], data["group"], data["order"]) == ("flights", "aircraft", "date")


def test_the_schema_accepts_the_examples_and_refuses_a_misspelt_key():
    validator = jsonschema.Draft202012Validator(json.loads(cli("schema").stdout))
    for path in (ROOT / "examples").rglob("*.yaml"):
        validator.validate(json.loads(json.dumps(yaml.safe_load(path.read_text()))))
    sweep = {"method": "rwi-lstm", "data": {"path": "x"}}
    assert validator.is_valid(sweep | {"params": {"hidden": {"int": [1, 9]}, "learning_rate": "1e-3"}})
    assert not validator.is_valid(sweep | {"params": {"hiden": 3}}) and not validator.is_valid(
        sweep | {"search": {"trails": 3}}
    )
