from io import BytesIO

import pytest
from archives import session_to
from astropy.io import fits
from astropy.table import Table

from astro_morphnet.fetchers import morphnet_fetchers
from astro_morphnet.testing import check_fetcher

OPTIONS = {"cutouts": {"band": "r", "size": 10}, "vizier": {"catalog": "VII/1/galaxies"}}


@pytest.mark.parametrize("name", morphnet_fetchers())
def test_built_in_fetchers(name, server, catalogues):
    targets = Table({"ra": [10.2, 200, 10.0], "dec": [1, -60, 1]})
    if name in ("simbad", "ned"):
        targets = Table({"name": ["Gal A", "Nobody", "m1"]})
    file = BytesIO()
    fits.HDUList([fits.PrimaryHDU(), fits.BinTableHDU(), fits.BinTableHDU()]).writeto(file)
    server.files = {
        f"spec-{n}.fits": file.getvalue() for n in ("0266-51630-0001", "0268-51630-0003")
    }
    with session_to(server.url) as session:
        check_fetcher(name, targets, session=session, **OPTIONS.get(name, {}))
