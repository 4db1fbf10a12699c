import os
import subprocess

import pytest

from tests.cluster.lab import Lab
from tests.helpers import own_method, sequences


@pytest.fixture
def lab(tmp_path):
    if os.geteuid() or subprocess.run("unshare --net --mount ip -V", shell=True, capture_output=True).returncode:
        pytest.skip("needs root, iproute2 and network namespaces")
    (tmp_path / "lab").mkdir()
    lab = Lab(tmp_path / "lab")
    yield lab
    lab.close()


@pytest.fixture
def slow(tmp_path):
    """Sections of a sweep file whose fits take a little while. Its data and code lie in `work`."""
    method = own_method(tmp_path / "work", "SlowRwi")
    return {"method": method, "data": sequences(tmp_path / "work/data.npz", rows=600, signal=0.4)}
