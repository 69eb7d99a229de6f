"""FITS, VOTable, Parquet and .npy files from other programs, and the real survey files."""

import numpy as np
import pyarrow as pa
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits, votable
from astropy.table import MaskedColumn, Table
from pyarrow import parquet

from astro_morphnet.errors import MorphnetWarning, ReadError
from astro_morphnet.io import read, write


def test_fits_tables_units_and_byte_order(tmp_path):
    first = fits.BinTableHDU.from_columns(
        [
            fits.Column("mass", "E", unit="Msun", array=[1.5]),
            fits.Column("flux", "E", unit="nanomaggies", array=[2.5]),
            fits.Column("name", "4A", array=["M31"]),
        ]
    )
    second = fits.BinTableHDU(Table({"n": [7]}), name="EXTRA")
    path = tmp_path / "a.fit"
    fits.HDUList([fits.PrimaryHDU(), fits.ImageHDU(np.ones((2, 2))), first, second]).writeto(path)
    with pytest.warns(MorphnetWarning, match="2 tables"):
        table = read(path)
    assert table.dtype == np.dtype([("mass", "f4"), ("flux", "f4"), ("name", "U4")])
    assert tuple(table[0]) == (1.5, 2.5, "M31")
    assert (table["mass"].unit, str(table["flux"].unit)) == ("solMass", "nanomaggies")
    assert read(path, table="extra")["n"].tolist() == read(path, table=1)["n"].tolist() == [7]


def test_fits_with_repeated_names(tmp_path):
    path = tmp_path / "a.fits"
    Table({"z": [1], "q": [2]}).write(path)
    path.write_bytes(path.read_bytes().replace(b"'q       '", b"'z       '"))
    assert dict(read(path)[0]) == {"z": 1, "z_1": 2}


def test_fits_nulls_and_scaling(tmp_path):
    ragged = np.array([np.array([1, 2]), np.array([3, -9, 5])], object)
    hdu = fits.BinTableHDU.from_columns(
        [
            fits.Column("mag", "I", array=[15200, -32768], null=-32768),
            fits.Column("count", "I", array=[-32768, 32767], null=32767),
            fits.Column("signed", "B", array=[0, 255]),
            fits.Column("ragged", "PI()", array=ragged, null=-9),
            fits.Column("ok", "L", array=[True, True]),
            fits.Column("bits", "3X", array=[[1, 0, 1], [0, 0, 0]]),
            fits.Column("note", "PA()", array=np.array(["ab", "c d"], object)),
        ]
    )
    hdu.writeto(path := tmp_path / "a.fits")
    content = bytearray(path.read_bytes())
    content[content.index(b"T", 2 * 2880 + hdu.header["NAXIS1"])] = 0
    path.write_bytes(content)
    for key, value in {"TSCAL1": 0.5, "TZERO2": 32768, "TZERO3": -128, "TSCAL4": 2}.items():
        fits.setval(path, key, value=value, ext=1)
    table = read(path)
    assert [table[name].tolist() for name in ("mag", "count", "signed", "ok", "note")] == [
        *([7600, None], [0, None], [-128, 127], [True, None], ["ab", "c d"])
    ]
    assert table["bits"].tolist() == [[True, False, True], [False] * 3]
    np.testing.assert_array_equal(table["ragged"][1], [6, np.nan, 10])


def test_fits_ascii_nulls_and_scaling(tmp_path):
    columns = [
        fits.Column("n", "I4", array=[7, 1111, 2222]),
        fits.Column("x", "F6.1", array=[3.5] * 3),
    ]
    hdu = fits.TableHDU.from_columns(columns)
    hdu.header.update(TNULL1="****", TNULL2="-99.0", TSCAL2=2)
    hdu.writeto(path := tmp_path / "a.fits")
    content = path.read_bytes().replace(b"1111   3.5", b"**** -99.0").replace(b"2222", b"    ")
    path.write_bytes(content)
    table = read(path)
    assert (table["n"].tolist(), table["x"].tolist()) == ([7, None, None], [7, None, 7])


@pytest.mark.parametrize("dtype", ["u2", "u4", "u8"])
def test_unsigned_nulls_as_astropy_writes_them(tmp_path, dtype):
    Table({"n": MaskedColumn(np.array([1, 2], dtype), mask=[0, 1])}).write(tmp_path / "a.fits")
    assert read(tmp_path / "a.fits")["n"].tolist() == [1, None]


def test_hdf5(tmp_path):
    table = Table({"name": ["M31", "M33"], "r": MaskedColumn([1.5, 2], mask=[0, 1], unit="mag")})
    table.write(path := tmp_path / "a.h5", path="survey/galaxies", serialize_meta=True)
    assert (read(path)["name"].tolist(), read(path)["r"].tolist()) == (["M31", "M33"], [1.5, None])
    Table({"n": [7]}).write(path, path="extra", append=True)
    assert read(path, table="galaxies")["r"].unit == "mag"


def test_parquet_as_astropy_writes_it(tmp_path):
    table = Table({"n": MaskedColumn([2**62 + 1, 2], mask=[0, 1], unit="ct")}, meta={"A": 1})
    table["at"], table["x"] = SkyCoord([1.5, 2.5], [3.5, 4.5], unit="deg"), [1.5, 2.5]
    table.write(tmp_path / "a.parquet")
    back = read(tmp_path / "a.parquet")
    assert (back.colnames, back.meta, back["n"].unit) == (["n", "at", "x"], {"A": 1}, "ct")
    assert (back["n"].tolist(), back["at"].dec.deg.tolist()) == ([2**62 + 1, None], [3.5, 4.5])


@pytest.mark.parametrize("form", ["binary", "binary2", "tabledata"])
def test_votable_rows_must_fit_the_fields(tmp_path, form):
    names = np.array(["M31", "NGC 598"] * 6, object)
    table = Table({"name": names, "flux": np.ones((12, 2), "f4"), "ok": [True] * 12})
    table.write(path := tmp_path / "a.vot", format="votable", tabledata_format=form)
    assert read(path)["name"].tolist() == names.tolist()
    extra = '<FIELD name="Link" datatype="char" arraysize="5"/><DATA>'
    path.write_text(path.read_text().replace("<DATA>", extra))
    with pytest.raises(ReadError, match=r"do not fit|3 values for 4"):
        read(path)


def test_fits_image_is_no_table(tmp_path):
    fits.writeto(tmp_path / "a.fits", np.ones((2, 2)))
    with pytest.raises(ReadError, match="no table"):
        read(tmp_path / "a.fits")


@pytest.mark.parametrize("suffix", ["fits", "fits.gz", "vot", "parquet", "npy"])
@pytest.mark.parametrize("kept", [0.0005, 0.3, 0.7])
def test_truncated(tmp_path, suffix, kept):
    path, table = tmp_path / f"a.{suffix}", Table({"x": np.arange(1000.0)})
    if suffix == "npy":
        np.save(path, table.as_array())
    else:
        write(table, path)
    content = path.read_bytes()
    path.write_bytes(content[: int(kept * len(content))])
    with pytest.raises(ReadError):
        read(path)


def test_votable_names_and_choice(tmp_path):
    document = votable.from_table(Table({"a": [1]}))
    second = votable.tree.TableElement.from_table(document, Table({"g-r": [0.5]}))
    second.name = "colours"
    document.resources[0].tables.append(second)
    votable.writeto(document, str(tmp_path / "a.xml"))
    assert dict(read(tmp_path / "a.xml", table="colours")[0]) == {"g-r": 0.5}


def test_votable_never_follows_a_link(tmp_path):
    (tmp_path / "a.vot").write_text(
        '<VOTABLE><RESOURCE><TABLE><FIELD name="a" datatype="int"/><DATA><BINARY>'
        f'<STREAM href="{(tmp_path / "rows").as_uri()}"/>'
        "</BINARY></DATA></TABLE></RESOURCE></VOTABLE>"
    )
    with pytest.raises(ReadError, match="kept elsewhere"):
        read(tmp_path / "a.vot")


def test_parquet_nulls(tmp_path):
    columns = {
        "id": [1237648704585662641, None],
        "name": [None, "M31"],
        "ok": [None, True],
        "r": [1.5, None],
        "flux": [[1.5, None], [2.5, 3.5]],
    }
    kind = pa.array(["Sb", None]).dictionary_encode()
    parquet.write_table(pa.table({**columns, "kind": kind}), tmp_path / "a.parquet")
    table = read(tmp_path / "a.parquet")
    assert {n: table[n].tolist() for n in table.colnames} == {**columns, "kind": ["Sb", None]}
    assert table["name"].dtype.kind == "U"


def test_npy(tmp_path):
    path = tmp_path / "a.npy"
    np.save(path, np.array([(1.5, "Sb")], dtype=[("r", ">f8"), ("kind", "S2")]))
    assert dict(read(path)[0]) == {"r": 1.5, "kind": "Sb"}
    np.save(path, np.ones((2, 2)))
    with pytest.raises(ReadError, match="no column names"):
        read(path)
    np.save(path, np.array([({},)], dtype=[("r", "O")]))
    with pytest.raises(ReadError, match="pickle"):
        read(path)


def test_what_is_not_a_file(tmp_path):
    with pytest.raises(ReadError, match=r"absent\.csv: No such file"):
        read(tmp_path / "absent.csv")
    with pytest.raises(ReadError, match="directory"):
        read(tmp_path)
    with pytest.raises(ReadError, match="URL"):
        read((tmp_path / "a.csv").as_uri())


@pytest.mark.parametrize(
    ("name", "shape", "column", "kind"),
    [
        ("formats/tables/skyserver_sql.csv", (1000, 12), "objID", "i"),
        ("formats/tables/skyserver_crossid.csv", (590, 22), "ra", "f"),
        ("formats/tables/commented_header.txt", (1000, 18), "class", "U"),
        ("formats/tables/vizier_two_tables.tsv", (338, 12), "fl_245", "i"),
        ("formats/tables/cds", (103, 8), "logMass", "f"),
        ("formats/tables/nsa_vectors.fits", (341, 146), "NMGY", "f"),
        ("formats/tables/sdss_photo_vectors.fits", (195, 125), "RERUN", "U"),
        ("formats/tables/zoo_colours.npy", (780, 17), "u-g", "f"),
        ("catalogues/sdss_expert.csv.gz", (6710, 42), "objID", "i"),
    ],
)
def test_survey_files(shared_data, tmp_path, name, shape, column, kind):
    table = read(shared_data / name, table=0)
    assert (len(table), len(table.colnames)) == shape
    assert table[column].dtype.kind == kind
    for suffix in ("fits", "vot"):
        write(table[:3], tmp_path / f"a.{suffix}")
        back = read(tmp_path / f"a.{suffix}")
        assert all(back[n].tolist() == table[n][:3].tolist() for n in table.colnames)


def test_catalogues_agree_with_astropy(shared_data):
    for path in (shared_data / "catalogues").iterdir():
        ours, theirs = read(path), Table.read(path, format="ascii.csv")
        assert ours.colnames == theirs.colnames
        assert all(ours[name].tolist() == theirs[name].tolist() for name in ours.colnames)
