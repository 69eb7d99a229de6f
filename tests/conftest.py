import os
from pathlib import Path

import pytest
from simulate import simulate

import astro_morphnet as morphnet

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real survey data, which may not be redistributed."""
    if not SHARED_DATA.is_dir():
        reason = "the real survey data are not in ../shared/data"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    return SHARED_DATA


@pytest.fixture
def galaxies():
    return simulate(600, seed=1)


@pytest.fixture(scope="session")
def trained():
    return morphnet.train(simulate(800, seed=2), "T_simulated")


@pytest.fixture(scope="session")
def reference(shared_data):
    table = morphnet.read(shared_data / "catalogues" / "sdss_expert.csv.gz")
    return table[(table["photometry_source"] == "nearby") & (table["T_source"] == "nair")]
