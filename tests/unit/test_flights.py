"""Flights and cycles, built by hand and as published."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import loadmat, savemat

import aerotune
from aerotune.signals import flight_cycles
from tests.flights import DP, flight
from tests.helpers import example, real_data, sweep_file


def features(folder, **data):
    return aerotune.features(sweep_file(folder, method="rdae", data=DP | {"path": "flights"} | data))


def saved(folder, table, name="a.csv", **options):
    (folder / "flights").mkdir(exist_ok=True)
    table.to_csv(folder / "flights" / name, index=False, **options)


def counts(table):
    return table.filter(like="seconds_").to_numpy().tolist()


@pytest.mark.parametrize("rate", [1, 4])
@pytest.mark.parametrize(
    ("stretches", "expected"),
    [
        ([(40, 100), (34, 5), (52.9, 5)], [0] * 13),
        (
            [(40, 100), (53, 3), (55, 4), (95, 5), (32, 6), (31.9, 7), (10, 8), (-1, 9)],
            [5, 4, 3, 6, 7, 0, 0, 0, 0, 0, 0, 8, 9],
        ),
        ([(40, 100), (33, 3139)], [0, 0, 0, 30, *[0] * 9]),
        ([(40, 100), (12, 30), (5, 2)], [0, 0, 0, *[30] * 9, 2]),
        ([(40, 100), (5, 850), (54, 2)], [0, 0, 2, *[30] * 10]),
    ],
)
def test_duct_pressure_features(tmp_path, rate, stretches, expected):
    saved(tmp_path, flight(*stretches, rate=rate))
    table, (values, seconds) = features(tmp_path, sample_rate=rate), np.array(stretches).T
    assert counts(table) == [expected]
    np.testing.assert_allclose(
        table[["max", "min", "mean"]].iloc[0], [values.max(), values.min(), np.average(values, weights=seconds)]
    )
    assert table.broke_limit[0] == any(expected)


@pytest.mark.parametrize(
    ("stretches", "expected"),
    [([(455, 9)], [9, 0, 0, 0, 0, 0, 0]), ([(462, 99), (600, 59)], [0, 60, 0, 0, 0, 0, 59]), ([(600, 60)], [60] * 7)],
)
def test_temperature_features(tmp_path, stretches, expected):
    saved(tmp_path, flight((400, 50), *stretches).rename(columns={"dp": "pcot"}))
    table = features(tmp_path, preset="b737-pcot", conditions={})
    assert counts(table) == [expected]
    assert table.broke_limit[0] == (stretches[-1][0] > 455)


def test_a_flight_with_no_usable_row_is_unscored(tmp_path):
    saved(tmp_path, flight((40, 50)).assign(wing_anti_ice=1))
    saved(tmp_path, flight((-999, 50)).assign(dp=-999), "b.csv")
    table = features(tmp_path, missing=[-999])
    assert table["mean"].isna().all() and table.broke_limit.isna().all()
    assert table.reason.tolist() == ["no row is left after the condition 'wing_anti_ice'", "no reading of 'dp'"]


TABLE = flight((40.25, 20), (33.5, 7), (54, 3), rate=4)


def with_title_and_units(folder):
    header, *rows = TABLE.to_csv(index=False, sep=";", decimal=",").upper().splitlines()
    units = ";".join(["psi"] * TABLE.shape[1])
    text = "\r\n".join(["\ufeffExport of dp data", "", header, units, *rows[:9], "", ";;;", *rows[9:], "5;0"])
    (folder / "flights/a.csv").write_bytes(text.encode())


def slower_valves(folder):
    saved(folder, TABLE.assign(**{name: TABLE[name].where(TABLE.index % 4 == 0) for name in TABLE.columns[1:]}))


def as_mat(folder):
    rates = {name: 4 if name == "dp" else 1 for name in TABLE}
    savemat(
        folder / "flights/a.mat",
        {name: {"data": TABLE[name].to_numpy()[:: 4 // rate], "Rate": rate} for name, rate in rates.items()},
    )


def clock(start, layout):
    return (pd.Timestamp(start) + pd.to_timedelta(TABLE.index / 4, "s")).strftime(layout)


@pytest.mark.parametrize(
    ("save", "data"),
    [
        (with_title_and_units, {}),
        (slower_valves, {}),
        (as_mat, {"sample_rate": None}),
        (lambda folder: TABLE.to_parquet(folder / "flights/a.parquet"), {}),
        (lambda folder: saved(folder, TABLE, header=False), {"columns": list(TABLE)}),
        (
            lambda folder: saved(folder, TABLE.assign(time=TABLE.index / 4).sample(frac=1, random_state=0)),
            {"sample_rate": None},
        ),
        (
            lambda folder: saved(folder, TABLE.assign(time=clock("2026-01-01 23:59:45", "%H:%M:%S"))),
            {"sample_rate": None},
        ),
        (
            lambda folder: saved(folder, TABLE.assign(utc=clock("2026-03-04", "%d.%m.%Y %H:%M:%S.%f"))),
            {"time": "UTC", "sample_rate": None},
        ),
        (
            lambda folder: saved(folder, TABLE.assign(dp=TABLE.dp * 6.894757293168).rename(columns={"dp": "P L"})),
            {"names": {"dp": "P L"}, "recorded_unit": "kPa"},
        ),
        (
            lambda folder: saved(folder, TABLE.assign(stage=np.where(TABLE.stage == 5, 6, 11))),
            {"conditions": {"fifth_stage": {"column": "stage", "bit": 2, "equals": 1}}},
        ),
        (
            lambda folder: saved(folder, TABLE.assign(stage=np.where(TABLE.stage == 5, " Low", "HIGH"))),
            {"conditions": {"fifth_stage": {"column": "stage", "equals": "low"}}},
        ),
    ],
)
def test_the_same_flight_in_other_forms(tmp_path, save, data):
    (tmp_path / "flights").mkdir()
    save(tmp_path)
    table = features(tmp_path, **{"sample_rate": 4} | data)
    assert counts(table) == [[0, 0, 3, 7, *[0] * 9]]
    assert table["mean"][0] == pytest.approx((40.25 * 20 + 33.5 * 7 + 54 * 3) / 30)


def test_a_long_table_of_interleaved_flights(tmp_path, monkeypatch):
    monkeypatch.setattr("aerotune.data.columnar._BATCH_BYTES", 1024)
    parts = [flight((40, 30), (33, n + 1)).assign(tail="AB"[n % 2], flight=n // 2, other=40) for n in range(6)]
    saved(tmp_path, pd.concat(parts).sort_index(kind="stable"))
    table = features(
        tmp_path, path="flights/a.csv", group="tail", engines={"left": {}, "right": {"dp": "other"}}
    ).set_index("id")
    assert [table.seconds_32_34[f"{'AB'[n % 2]}/{n // 2}/left"] for n in range(6)] == [1, 2, 3, 4, 5, 6]
    assert table.seconds_32_34.sum() == 21 and table.engine.nunique() == 4


@pytest.mark.parametrize(
    ("edit", "data", "message"),
    [
        (lambda lines: lines, {"sample_rate": None}, "does not say how fast"),
        (
            lambda lines: [*lines[:5], "", "ERR" + lines[5][lines[5].index(",") :], *lines[6:]],
            {},
            r"a.csv, line 7, 'dp': 'ERR' is not a number",
        ),
        (lambda lines: [*lines[:5], "1,2", *lines[5:]], {}, r"line 6: 2 values under 10"),
        (
            lambda lines: [lines[0].replace("apu_bleed", "apu_blv"), *lines[1:]],
            {},
            r"no column 'apu_bleed'. Did you mean 'apu_blv'",
        ),
        (lambda lines: lines[:1], {}, "no rows"),
    ],
)
def test_a_bad_flight_is_named(tmp_path, edit, data, message):
    (tmp_path / "flights").mkdir()
    (tmp_path / "flights/a.csv").write_text("\n".join(edit(TABLE.to_csv(index=False).splitlines())))
    with pytest.raises(aerotune.InputError, match=message):
        features(tmp_path, **data)


def test_only_new_or_changed_flights_are_read(tmp_path, monkeypatch):
    read, real = [], flight_cycles.read_flights
    monkeypatch.setattr(flight_cycles, "read_flights", lambda path, *rest: read.append(path.name) or real(path, *rest))
    for name in ("2.csv", "10.csv"):
        saved(tmp_path, flight((40, 9)), name)
    features(tmp_path)
    read.clear()
    for name in ("10.csv", "11.csv"):
        saved(tmp_path, flight((41, 19)), name)
    assert features(tmp_path)["max"].tolist() == [40, 41, 41]
    assert sorted(read) == ["10.csv", "11.csv"]


CYCLES = pd.DataFrame(
    {
        "engine": list("aabb"),
        "date": pd.to_datetime(["2026-01-13", "2026-02-01"] * 2),
        "egt": [1500.5, 1510.25, 1490, 1495],
        "note": "x",
    }
)


def cycles(folder, text):
    (folder / "c.csv").write_text(text)
    from aerotune.platform.sweep import read_settings
    from aerotune.platform.tasks.indicator import open_cycles

    data = read_settings(
        sweep_file(folder, method="rdae", data={"kind": "cycles", "path": "c.csv", "group": "engine", "order": "date"})
    ).file.data
    return open_cycles(data.path, data, True, print)


@pytest.mark.parametrize("layout", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%B %d, %Y", "%Y%m%d"])
@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}, {"float_format": "{:,.2f}".format}])
def test_a_cycle_table_as_people_save_it(tmp_path, layout, options):
    found = cycles(tmp_path, CYCLES.to_csv(index=False, date_format=layout, **options))
    assert found.names == ("egt",) and found.x[:, 0].tolist() == CYCLES.egt.tolist()
    assert found.times[0] == found.times[2] < found.times[1]


def test_ambiguous_cells_are_refused(tmp_path):
    with pytest.raises(aerotune.InputError, match=r"line 2.*day or its month first"):
        cycles(tmp_path, "engine,date,egt\na,01/02/2026,1\na,02/01/2026,2\n")
    with pytest.raises(aerotune.InputError, match=r"line 2.*thousands or decimals"):
        cycles(tmp_path, "engine;date;egt\na;1;1,500\na;2;1,510\n")


@settings(max_examples=200)
@given(st.lists(st.tuples(st.integers(0, 120), st.text(',;"\n\r\t\0 .-e9x:/', max_size=3)), min_size=1, max_size=4))
def test_damaged_tables_never_crash_the_reader(tmp_path_factory, edits):
    text = CYCLES.to_csv(index=False)
    for at, new in edits:
        text = text[:at] + new + text[at + 1 :]
    try:
        assert len(cycles(tmp_path_factory.mktemp("fuzz"), text)) > 0
    except aerotune.InputError as error:
        assert "c.csv" in str(error)


def test_dashlink_matches_a_direct_computation(tmp_path):
    folder = real_data("dashlink")
    table, file = (
        aerotune.features(example("dashlink", tmp_path, path=folder)),
        loadmat(next(folder.glob("*.mat")), simplify_cells=True),
    )
    kept = np.repeat((file["PH"]["data"] == 5) & (file["EAI"]["data"] & 8 == 0), 4)
    for engine, row in enumerate(table.itertuples(), 1):
        egt = file[f"EGT_{engine}"]["data"][kept]
        assert (row.max, row.min, row.mean) == pytest.approx((egt.max(), egt.min(), egt.mean()))
        assert counts(table)[engine - 1] == (np.histogram(egt, [540, 560, 580, np.inf])[0] / 4).tolist()
    assert len(table) == 4 and table.engine[0] == "7889" and np.sum(counts(table)) > 0


def test_garmin_matches_a_direct_computation(tmp_path):
    folder = real_data("garmin")
    table = aerotune.features(example("garmin", tmp_path, path=folder))
    for row, found in zip(table.itertuples(), counts(table), strict=True):
        log = pd.read_csv(folder / row.id, skiprows=2, skipinitialspace=True, low_memory=False)[:-1]
        temperature = log["E1 CHT1"][log["IAS"] > 60].dropna()
        assert (row.max, row.min, row.mean) == pytest.approx((temperature.max(), temperature.min(), temperature.mean()))
        assert found == np.histogram(temperature, [340, 360, 380, np.inf])[0].tolist()
    assert len(table) == 2


def test_a_copied_unit_is_a_leak_but_cycles_equal_by_chance_are_not(tmp_path):
    def check(values):
        pd.DataFrame({"unit": np.arange(300) // 30, "cycle": np.arange(300) % 30, "egt": values}).to_csv(
            tmp_path / "c.csv", index=False
        )
        data = {"kind": "cycles", "path": "c.csv", "group": "unit", "order": "cycle"}
        return aerotune.check(sweep_file(tmp_path, method="pca", data=data, split={"test": [9]}))

    values = np.random.default_rng(0).integers(20, size=300)
    assert check(values)["data"]["cycles"] == 300
    values = np.random.default_rng(0).random(300)
    with pytest.raises(aerotune.InputError, match="hold the same samples"):
        check(np.append(values[:270], values[:30]))
