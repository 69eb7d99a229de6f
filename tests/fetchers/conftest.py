import functools
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from archives import Archives, session_to
from astropy.table import MaskedColumn, Table
from simulate import simulate

import astro_morphnet as morphnet
from astro_morphnet.fetchers import service

FIRST_ID = 1237648704585662641


def make_sky(length):
    """Simulated galaxies under SDSS's names, a tenth of a degree apart. Odd ones lack spectra."""
    sky, rows = simulate(length, seed=3), np.arange(length)
    sky["objID"], sky["type"] = FIRST_ID + rows, 3
    sky["ra"], sky["dec"] = 10 + rows % 1000 / 10, 1 + rows // 1000 / 10
    spectrum = {"z": sky["redshift"], "class": "GALAXY", "zWarning": 0, "run2d": "26"}
    spectrum |= {"plate": 266 + rows % 200, "mjd": 51630, "fiberID": 1 + rows % 640}
    spectrum |= {"z_noqso": 0.0, "zWarning_noqso": 0, "sourceType": "GALAXY"}
    spectrum["specObjID"] = np.uint64(2**63 - 2) + rows.astype(np.uint64)
    for name, values in spectrum.items():
        sky[name] = MaskedColumn(np.broadcast_to(values, length), mask=rows % 2 == 1, copy=True)
    return sky


@pytest.fixture
def pauses(monkeypatch):
    """The fetchers' sleeps, which pass on a clock of their own."""
    slept = []
    clock = SimpleNamespace(sleep=slept.append, monotonic=lambda: sum(slept), time=time.time)
    monkeypatch.setattr(service, "time", clock)
    monkeypatch.setattr(service, "_next_turn", {})
    return slept


@pytest.fixture
def server(pauses, tmp_path, monkeypatch):
    for folder in ("cache", "cache/astropy", "work"):  # astropy 7 passes over a cache without it
        (tmp_path / folder).mkdir()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("ASTROPY_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path / "work")
    with Archives() as archives:
        archives.sky, archives.make_sky = make_sky(12), make_sky
        threading.Thread(target=archives.serve_forever, args=(0.005,), daemon=True).start()
        yield archives
        archives.finished.set()
        archives.shutdown()


@pytest.fixture
def fetch(server):
    with session_to(server.url) as session:
        yield functools.partial(morphnet.fetch, session=session)


@pytest.fixture
def places(server):
    return server.sky["ra", "dec"][:3]


@pytest.fixture
def catalogues(server):
    """2MASS, AllWISE and GALEX rows for the first four galaxies, under the archives' names."""
    xsc, wise, galex = (Table(server.sky["ra", "dec"][:4], masked=True) for _ in range(3))
    for band, total in zip("JHK", (11.9, 11.2, 10.95), strict=True):
        xsc[f"{band}.ext"], xsc[f"e_{band}.ext"], xsc[f"{band}.K20e"] = total, 0.04, total + 0.15
    xsc["r.ext"], xsc["r.K20e"], xsc["Sb/a"], xsc["cc"] = 38.0, 21.0, 0.7, "0"
    for band, total in zip("1234", (10.9, 10.85, 7.3, 5.2), strict=True):
        wise[f"w{band}gmag"], wise[f"w{band}gerr"] = total, 0.01
        wise[f"w{band}mpro"], wise[f"w{band}sigmpro"] = total + 1.5, 0.03
    wise["ext_flg"] = 5
    for band, total, zero_point in ("FUV", 17.1, 18.82), ("NUV", 16.6, 20.08):
        galex[f"{band}mag"], galex[f"e_{band}mag"] = total, 0.05
        galex[f"{band}.a"] = total - zero_point
    galex["E(B-V)"], galex["Size"] = 0.03, 0.0
    server.catalogues = {"VII/233/xsc": xsc, "allwise_p3as_psd": wise, "II/335/galex_ais": galex}
    return server.catalogues
