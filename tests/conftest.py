import os
import shutil

import pytest
from hypothesis import settings

from aerotune.data.bearing_simulator import simulate_bearings
from aerotune.platform.tracking import configure_mlflow

configure_mlflow()
for variable in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "RAY_ADDRESS"):
    os.environ.pop(variable, None)
if not shutil.which("nvidia-smi"):
    os.environ["TRITON_INTERPRET"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("AEROTUNE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def bearings(tmp_path_factory):
    """The `data` section for 32 simulated bearings."""
    manifest = simulate_bearings(tmp_path_factory.mktemp("bearings"), bearings=32, seconds=0.5)
    return {"path": manifest, "group": "bearing"}


@pytest.fixture(scope="session")
def fleet(tmp_path_factory):
    """The `data` section for the duct pressure of 12 simulated aircraft."""
    from aerotune.data.fleet_simulator import data_section, simulate_fleet

    return data_section(
        simulate_fleet(tmp_path_factory.mktemp("fleet"), aircraft=12, flights=25, cruise_seconds=900), "dp"
    )
