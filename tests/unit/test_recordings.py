"""Reading recordings, and splitting them."""

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import loadmat, savemat

import aerotune
from aerotune.data.dealing import deal
from aerotune.platform.sweep import open_sweep
from tests.helpers import example, real_data, sequences, sweep_file

MANIFEST = "path,label,unit,sample_rate\n" + "".join(
    f"sub/{n}.npy,{'ok' if n % 2 else 'worn'},{n // 2},1000.5\n" for n in range(12)
)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "sub").mkdir()
    for number in range(12):
        np.save(tmp_path / f"sub/{number}.npy", np.random.default_rng(number).normal(size=600))
    return tmp_path


def task(folder, manifest=MANIFEST, **sections):
    (folder / "m.csv").write_bytes(manifest.encode())
    return open_sweep(sweep_file(folder, data={"path": "m.csv", "group": "unit"}, **sections)).task


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace(",", ";").replace("1000.5", "1000,5"),
        lambda text: text.replace(",", "\t"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n").replace("/", "\\"),
        lambda text: "Test rig path, March\n\n" + text.replace("\n", "\n,,,\n\n", 3),
        lambda text: text.replace("path,label,unit,sample_rate", " Path , LABEL,Unit,Sample Rate").replace(
            "worn", " Worn ", 1
        ),
        lambda text: "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in text.splitlines()),
    ],
)
def test_a_manifest_as_people_save_it(folder, save):
    assert task(folder, save(MANIFEST)).identity() == task(folder).identity()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda folder: (folder / "sub/3.npy").unlink(), r"line 5 \(sub/3.npy\).*does not exist"),
        (lambda folder: np.save(folder / "sub/3.npy", np.array([1, np.nan] * 300)), r"line 5.*300 NaN.*sample 1"),
        (lambda folder: np.save(folder / "sub/3.npy", np.ones(100)), r"line 5.*100 samples, shorter than a window"),
        (lambda folder: np.save(folder / "sub/3.npy", np.ones((2, 600))), r"2 channels, but most recordings have 1"),
        (lambda folder: np.save(folder / "sub/3.npy", np.array([{}])), r"Python objects"),
        (lambda folder: (folder / "sub/3.npy").write_bytes(b""), r"cannot be read"),
        (
            lambda folder: [
                (folder / f"sub/{n}.npy").write_bytes((folder / "sub/1.npy").read_bytes()) for n in (3, 5, 7)
            ],
            r"same samples",
        ),
    ],
)
def test_a_bad_recording_is_named(folder, change, message):
    change(folder)
    with pytest.raises(aerotune.InputError, match=message):
        task(folder)


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (MANIFEST.replace("worn", "ok"), "only one class"),
        (MANIFEST.replace("worn", "rare", 1), r"class 'rare' has 1 groups.*by: time"),
        (MANIFEST.replace("worn", "", 1), r"line 2.*'label' is missing"),
        (MANIFEST.replace("label", "lable"), r"Did you mean 'lable'"),
        (MANIFEST.replace(",", ";").replace("1000.5", "12,000"), "thousands or decimals"),
    ],
)
def test_a_bad_manifest_is_named(folder, manifest, message):
    with pytest.raises(aerotune.InputError, match=message):
        task(folder, manifest)


def test_small_validation_rotates_and_no_group_crosses_a_split(folder):
    found = task(folder, split={"test": [5]})
    groups, partitions = np.array(found.population.groups), found.split.partitions
    assert set(groups[found.split.test]) == {"5"} and len(partitions) == 3
    assert sorted(np.concatenate([part.validation for part in partitions])) == list(range(10))
    assert all(set(groups[part.train]).isdisjoint(groups[part.validation]) for part in partitions)


def test_the_split_does_not_depend_on_the_order_of_rows(folder):
    header, *rows = MANIFEST.splitlines()
    first, second = task(folder), task(folder, "\n".join([header, *rows[::-1]]))
    assert first.split.parts() == second.split.parts()[::-1]


def test_a_split_by_time_keeps_a_gap(folder):
    np.save(folder / "sub/0.npy", np.arange(600.0))
    found = task(folder, split={"by": "time"}, params={"window": 64})
    train, validation, test = (found.population.rows.load(row)[0] for row in range(3))
    assert train[-1] + 10 < validation[0] and validation[-1] + 10 < test[0] and "later stretches" in found.held_out


def test_a_split_array_is_obeyed(tmp_path):
    data = sequences(tmp_path / "d.npz", rows=900, split=np.repeat(["Train", "test"], [750, 150]))
    split = open_sweep(sweep_file(tmp_path, data=data)).task.split
    assert split.test.tolist() == list(range(750, 900)) and len(split.partitions) == 1


@given(st.lists(st.integers(3, 30), min_size=2, max_size=4))
def test_dealing_gives_every_part_its_share_of_each_class(counts):
    labels = np.repeat(np.arange(len(counts)), counts)
    parts = deal(np.arange(len(labels)), labels, [0.6, 0.2, 0.2])
    for label, count in enumerate(counts):
        found = np.bincount(parts[labels == label], minlength=3)
        assert found.min() >= 1 and np.abs(found - count * np.array([0.6, 0.2, 0.2])).max() <= 1.5


def test_every_array_format_gives_the_same_features(tmp_path):
    x = np.random.default_rng(0).normal(size=(2, 700)).astype(np.float32)
    np.save(tmp_path / "a.npy", x.T)
    np.savez(tmp_path / "b.npz", signal=x, rpm=1800)
    savemat(tmp_path / "c.mat", {"rig": {"signal": x.T}})
    with h5py.File(tmp_path / "d.mat", "w") as file:
        file["signal"] = x
    table = aerotune.features(sweep_file(tmp_path, data={"path": "."}))
    assert table.id.nunique() == 4 and len(table.drop(columns="id").drop_duplicates()) == 2
    assert table.channel_1_rms[0] == pytest.approx(np.sqrt(np.mean(x[1, :256] ** 2)))


def test_hit_layout_never_shows_the_speed_and_label_rows(tmp_path):
    for label in range(3):
        segments = np.random.default_rng(label).normal(size=(18 * 4, 8, 160))
        segments[:, 6:] = 1e6
        segments[:, 6, :2], segments[:, 7, 0] = 1000 + np.arange(72)[:, None] // 18, label
        np.save(tmp_path / f"data{label + 1}.npy", segments)
    dataset = open_sweep(example("hit", tmp_path, path=tmp_path)).task.population
    assert dataset.classes == ("healthy", "inner", "outer") and len(set(dataset.groups)) == 12
    np.testing.assert_allclose(dataset.rows.load(11), np.concatenate(segments[54:, :6], axis=1), rtol=1e-6)
    assert np.abs(dataset.ranges).max() < 10


def test_airbus_layout_is_pooled(tmp_path):
    for name, rows in (("dftrain", 10), ("dfvalid", 8)):
        with h5py.File(tmp_path / f"{name}.h5", "w") as file:
            file[f"{name}/axis1"], file[f"{name}/block0_values"] = (
                np.arange(rows),
                np.random.default_rng(rows).normal(size=(rows, 300)),
            )
    pd.DataFrame({"seqID": range(8), "anomaly": [0.0, 1.0] * 4})[::-1].to_csv(
        tmp_path / "dfvalid_groundtruth.csv", index=False
    )
    dataset = open_sweep(example("airbus", tmp_path, path=tmp_path)).task.population
    assert [dataset.classes[label] for label in dataset.labels] == ["normal"] * 10 + ["normal", "anomaly"] * 4


def test_ucr_file_as_published(tmp_path):
    path = real_data("wafer") / "Wafer_TRAIN.tsv"
    dataset, expected = open_sweep(example("ucr", tmp_path, path=path)).task.population, np.loadtxt(path)
    assert [float(dataset.classes[label]) for label in dataset.labels] == expected[:, 0].tolist()
    np.testing.assert_allclose(dataset.rows.load(17)[0], expected[17, 1:], rtol=1e-6)


def test_cwru_files_as_published(tmp_path):
    folder = real_data("cwru-originals")
    with pytest.raises(aerotune.InputError, match=r"several signals: X105_DE_time"):
        aerotune.features(sweep_file(tmp_path, data={"path": folder}))
    table = aerotune.features(sweep_file(tmp_path, data={"path": folder, "channels": "*_DE_time"}))
    assert table.id.nunique() == 3
    assert table["std"][0] == pytest.approx(loadmat(folder / "105_0.mat")["X105_DE_time"][:256].std(ddof=1), rel=1e-5)
