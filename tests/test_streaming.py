import errno
import itertools
import os
import re
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import astropy.units as u
import numpy as np
import pyarrow as pa
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table
from astropy.time import Time
from comparing import assert_same
from pyarrow import parquet
from simulate import simulate

import astro_morphnet as morphnet
from astro_morphnet import parallel
from astro_morphnet.cli import main
from astro_morphnet.io.columns import plain_table
from astro_morphnet.io.streams import chunks, opening
from astro_morphnet.io.streams.opening import open_source
from astro_morphnet.io.streams.parquet import ParquetSink
from astro_morphnet.workflows import streaming
from astro_morphnet.workflows.streaming import classify_file


@pytest.fixture(autouse=True)
def small_chunks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(opening, "LEAST_BYTES", 0)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 30_000)


def listing():
    return sorted(path.name for path in Path().iterdir())


def stream(source, output, **arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streaming, "read", lambda *_, **__: pytest.fail("the file was read whole"))
        return classify_file(source, output, **arguments)


def assert_streams_as_whole(source, ending, **arguments):
    stream(source, f"streamed.{ending}", **arguments)
    morphnet.write(morphnet.classify(source, **arguments), f"whole.{ending}", overwrite=True)
    assert_same(morphnet.read(f"streamed.{ending}"), morphnet.read(f"whole.{ending}"))


def messy(rows=400):
    """What is awkward comes only in the last rows."""
    table, late = simulate(rows, seed=3), np.arange(rows) > rows - 9
    table["objID"] = MaskedColumn(2**62 + np.arange(rows), mask=late)
    table["specObjID"] = MaskedColumn(np.arange(rows, dtype=np.uint64) + 2**63, mask=late)
    table["lowest"] = MaskedColumn(np.where(late, -(2**15), 1).astype("i2"), mask=np.roll(late, 20))
    table["name"] = MaskedColumn(np.where(late, 'Caffè, "très" long', "a"), mask=np.roll(late, 9))
    table["ok"] = MaskedColumn(np.arange(rows) % 2 == 0, mask=late)
    table["small"] = np.arange(rows).astype(np.int8)
    table["flux"] = MaskedColumn(np.arange(rows * 5, dtype="f4").reshape(-1, 5) / 8, unit=u.Jy)
    table["flux"].mask[-1, 2] = True
    table["stamp"] = np.arange(rows * 6).reshape(-1, 2, 3)
    table["spectrum"] = np.where(late, "/data/b.fits", "a.fits")
    table["petroR50_r"] = MaskedColumn(table["petroR50_r"] / 60, mask=late, unit=u.arcmin)
    table["modelMag_g"][-3:] = table["modelMag_r"][-3:] + 9
    table["redshift"].description = "heliocentric"
    table.meta = {"SURVEY": "made up", "nested": {"a": [1, 2]}}
    return table


@pytest.mark.parametrize("source", ["fits", "parquet", "csv"])
@pytest.mark.parametrize("ending", ["fits", "parquet", "csv"])
def test_a_stream_gives_what_the_whole_table_does(source, ending):
    morphnet.write(messy(), f"in.{source}")
    assert len(list(open_source(f"in.{source}", None, map).chunks())) > 2
    assert_streams_as_whole(f"in.{source}", ending)


@pytest.mark.parametrize(("source", "ending"), [("fits.gz", "tsv.gz"), ("csv.gz", "fits.gz")])
def test_compressed_files(source, ending):
    morphnet.write(messy(), f"in.{source}")
    assert_streams_as_whole(f"in.{source}", ending, model="structure", prefix="s_")


@pytest.mark.parametrize("ending", ["fits", "parquet", "csv"])
def test_files_that_differ_are_streamed_into_one(ending):
    whole = messy()
    del whole["flux"], whole["stamp"]
    tiles = {"a.fits": whole[:150], "b.ecsv": whole[150:200], "c.fits": whole[:0]}
    tiles |= {"d.parquet": whole[200:][whole.colnames[::-1]], "e.csv": simulate(300, seed=4)}
    del tiles["a.fits"]["expAB_r"], tiles["e.csv"]["petroR50_r"]
    tiles["a.fits"]["small"] = tiles["a.fits"]["small"] / 2
    Path("tiles").mkdir()
    for name, tile in tiles.items():
        morphnet.write(tile, f"tiles/{name}")
    assert stream("tiles", f"streamed.{ending}") == 700
    morphnet.write(morphnet.classify([f"tiles/{name}" for name in tiles]), f"whole.{ending}")
    assert_same(morphnet.read(f"streamed.{ending}"), morphnet.read(f"whole.{ending}"))


@pytest.mark.parametrize(
    ("ids", "cause"), [(np.full(50, 0.5), "lose digits"), (np.full(50, "x"), "incompatible")]
)
def test_files_that_cannot_be_stacked_leave_no_output(ids, cause):
    for name, values in ("a.fits", 2**62 + np.arange(50)), ("b.fits", ids):
        morphnet.write(Table({**simulate(50).columns, "objID": values}), name)
    with pytest.raises(morphnet.ReadError, match=cause):
        stream(["a.fits", "b.fits"], "out.parquet")
    assert listing() == ["a.fits", "b.fits"]


def test_other_programs_can_read_the_output():
    morphnet.write(messy(), "in.fits")
    typed = morphnet.classify("in.fits")
    for ending in "fits", "parquet":
        stream("in.fits", f"out.{ending}")
        theirs = Table.read(f"out.{ending}")
        assert theirs["objID"].tolist() == typed["objID"].tolist()
        assert theirs["t_type"].mask.tolist() == typed["t_type"].mask.tolist()
    with fits.open("out.fits") as hdus:
        hdus.verify("exception")
    assert parquet.read_table("out.parquet").schema.field("flux").type == pa.list_(pa.float32(), 5)


def test_parquet_is_laid_out_as_astropy_would():
    table = plain_table(messy())
    del table["stamp"]
    table["when"] = Time(np.arange(len(table)), format="mjd")
    morphnet.write(table, "ours.parquet")
    table.write("theirs.parquet")
    ours, theirs = parquet.read_table("ours.parquet"), parquet.read_table("theirs.parquet")
    assert ours.schema.equals(theirs.schema, check_metadata=True)
    assert ours.to_pandas().equals(theirs.to_pandas())


@pytest.mark.parametrize("statistics", [True, False])
def test_parquet_from_other_programs(statistics):
    columns = {name: np.asarray(column) for name, column in simulate(400).columns.items()}
    columns |= {
        "objID": [2**62 + 1] * 399 + [None],
        "name": [None] * 300 + ["a"] * 99 + ["Caffè"],
        "kind": pa.array(["a", "bb"] * 200).dictionary_encode(),
        "seen": pa.array([0] * 399 + [None], pa.timestamp("ms")),
        "flux": [[1.5, 2.5]] * 399 + [None],
        "ok": [True] * 399 + [None],
    }
    parquet.write_table(pa.table(columns), "in", row_group_size=150, write_statistics=statistics)
    assert_streams_as_whole("in", "parquet")
    assert_streams_as_whole("in", "fits")


def test_results_replace_columns_and_heed_options():
    table = morphnet.classify(messy())
    table.rename_column("redshift", "mine")
    morphnet.write(table, "in.parquet")
    with pytest.raises(morphnet.ColumnError, match="prefix"):
        stream("in.parquet", "out.parquet")
    arguments = {"columns": {"redshift": "mine"}, "dereddened": True, "overwrite": True}
    assert_streams_as_whole("in.parquet", "parquet", **arguments)


def test_the_chosen_table_of_several():
    hdus = [fits.table_to_hdu(simulate(rows)) for rows in (50, 300)]
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto("in.fits")
    assert stream("in.fits", None, table=1) == 300
    with pytest.warns(morphnet.MorphnetWarning, match="2 tables"):
        assert stream("in.fits", None) == 50


@pytest.mark.parametrize("extra", [Time(np.arange(300), format="mjd"), [[1], [1, 2]] * 150])
def test_what_cannot_stream_is_read_whole(extra):
    table = simulate(300)
    table["extra"] = extra if isinstance(extra, Time) else np.array([*map(np.array, extra)], object)
    morphnet.write(table, "in.parquet")
    classify_file("in.parquet", "out.parquet")
    assert morphnet.read("out.parquet")["extra"][1] is not None
    assert morphnet.read("out.parquet").colnames == morphnet.classify(table).colnames


CELLS = (
    *("7", "-7", "007", "2.0", "2.5", "1e3", "nan", "", "NA", "null", "True", "abc", "1-2"),
    *("1237648704585662641", "1237648704585662641.0", "18446744073709551615", "9" * 25),
    "\N{MINUS SIGN}3",
)


def read_in_chunks(path):
    source = open_source(path, None, map)
    parts = list(source.chunks())
    assert len(parts) > 1
    for name, column in source.header.columns.items():
        assert {part[name][0].dtype.kind for part in parts} == {column.dtype.kind}, name
    names = source.header.colnames
    whole = {n: [np.concatenate([p[n][k] for p in parts]) for k in (0, 1)] for n in names}
    assert chunks.masked_in([whole]) <= source.masked()
    return source.table(whole, names)


def test_a_text_column_gets_the_type_of_all_its_cells(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 500)
    columns = list(itertools.combinations(CELLS, 2))
    lines = [[f"c{index}" for index in range(len(columns))], *zip(*columns, strict=True)]
    Path("in.csv").write_text("".join(",".join(line) + "\n" for line in lines), "utf-8")
    assert_same(read_in_chunks("in.csv"), morphnet.read("in.csv"))


@pytest.mark.parametrize(
    ("name", "head", "early", "late"),
    [
        ("a.csv", "\ufeff#Table1\r\nid,x,note\r\n", "1,2,a\r\n", '2,2.5,"two\r\nlines, ""q"""\r\n'),
        ("a.csv", "My title;;\nid;x;y;\n", "1;2;3;\n", "2;2,5;1,234;\n;;;\n"),
        ("a.csv", "id,dec,note\n", "1,12 30'15\",a\n", '# a remark\n2,3, "b,\nc"\n\n'),
        ("a.csv", "id,x,x\r", "1,2,'=a\r", "2,,b\r"),
        ("a.tsv", "id\tx\t\n", "1\tnull\t\n", "2\t 3 \tused\n"),
        ("a.txt", "# id x name\n", ' 1  2  "a b"\n', "2 2.5 c\n"),
    ],
)
def test_messy_text(monkeypatch, name, head, early, late):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 2 * 101)
    Path(name).write_bytes((head + early * 70 + late * 30).rstrip().encode())
    assert_same(read_in_chunks(name), morphnet.read(name))


@pytest.mark.parametrize(
    "damage",
    [b"1,2\n", b"\xe9" + b",1" * 15 + b"\n", b"1," * 15 + b'"open\n1\n', b"1" + b",0.5" * 16],
)
def test_damaged_text_gets_the_same_message(damage):
    morphnet.write(simulate(400), "in.csv")
    Path("in.csv").write_bytes(Path("in.csv").read_bytes() + damage)
    with pytest.raises(morphnet.ReadError) as whole:
        morphnet.read("in.csv")
    with pytest.raises(morphnet.ReadError) as streamed:
        stream("in.csv", "out.csv")
    assert str(streamed.value) == str(whole.value)


@pytest.mark.parametrize("name", ["in.fits", "in.parquet", "in.csv.gz"])
def test_a_file_cut_short_leaves_nothing(name):
    morphnet.write(simulate(1000), name)
    Path(name).write_bytes(Path(name).read_bytes()[:-9000])
    with pytest.raises(morphnet.ReadError):
        classify_file(name, "out.csv")
    assert listing() == [name]


@pytest.mark.parametrize("rows", [0, 1])
@pytest.mark.parametrize("name", ["in.fits", "in.parquet", "in.csv"])
def test_hardly_any_rows(name, rows):
    morphnet.write(simulate(1)[:rows], name)
    assert classify_file(name, "out.fits") == len(morphnet.read("out.fits")) == rows


@pytest.mark.parametrize("options", ["", "-m structure --prefix s_", "-m own.npz"])
def test_the_report_is_the_same(monkeypatch, capsys, options):
    table = messy(3000)
    table = table[(table["T_simulated"] < 1) | (table["simulatedID"] % 4 == 0)]  # not the prior
    table["redshift"][::7] = np.nan
    morphnet.write(table, "in.fits")
    if "own" in options:
        own = simulate(500)
        own["kind"] = np.array(["a", "b", "c"])[np.digitize(own["T_simulated"], [0, 5])]
        morphnet.train(own, "kind", scheme="unordered", backend="naive_bayes").save("own.npz")
    reports = []
    for least in 0, 2**40:
        monkeypatch.setattr(opening, "LEAST_BYTES", least)
        assert main(f"classify in.fits {options}".split()) == 0
        reports.append(capsys.readouterr().out)
    assert "Class fractions" in reports[0]
    # The fractions come from pooled rows, so their last digit may round the other way.
    fraction = re.compile(r"(?<= )[01]\.\d{3}\b")
    assert fraction.sub("", reports[0]) == fraction.sub("", reports[1])
    ours, theirs = (np.array(fraction.findall(report), float) for report in reports)
    np.testing.assert_allclose(ours, theirs, atol=0.0011)


def test_threads_change_nothing_and_progress_is_told(monkeypatch):
    morphnet.write(messy(1000), "in.csv")
    steps = []
    stream("in.csv", "alone.fits", scheduler="synchronous")
    monkeypatch.setattr(parallel.Workers, "cores", lambda self: 3)
    stream("in.csv", "threads.fits", progress=lambda *step: steps.append(step))
    assert_same(morphnet.read("threads.fits"), morphnet.read("alone.fits"))
    assert len(steps) > 3 and steps == sorted(steps) and steps[-1] == (1000, 1000)


@pytest.mark.parametrize("ending", ["fits", "parquet", "csv"])
def test_memory_is_flat(monkeypatch, ending):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 250_000)
    monkeypatch.setattr("astro_morphnet.io.streams.text.LONGEST_ROW", 100_000)
    peaks = []
    for rows in 100, 4000, 16_000:  # the first imports
        morphnet.write(simulate(rows), f"{rows}.{ending}")
        tracemalloc.start()
        stream(f"{rows}.{ending}", f"out.{ending}", overwrite=True, scheduler="synchronous")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_a_full_disk_leaves_the_old_file(monkeypatch):
    morphnet.write(simulate(1000), "in.parquet")
    Path("out.parquet").write_text("old")
    calls, write = itertools.count(), ParquetSink.write

    def filling(self, encoded):
        if next(calls) == 2:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(self, encoded)

    monkeypatch.setattr(ParquetSink, "write", filling)
    with pytest.raises(morphnet.WriteError, match="No space"):
        stream("in.parquet", "out.parquet", overwrite=True)
    assert listing() == ["in.parquet", "out.parquet"]
    assert Path("out.parquet").read_text() == "old"


@pytest.mark.parametrize(("death", "left"), [(signal.SIGKILL, 1), (signal.SIGTERM, 0)])
def test_a_killed_run_leaves_nothing_that_looks_whole(death, left):
    morphnet.write(simulate(1000), "in.fits")
    script = f"""
import os, sys
from astro_morphnet.cli import main
from astro_morphnet.io.streams import opening, text
opening.LEAST_BYTES = 0
text.TextSink.finish = lambda self, header: (self.file.flush(), os.kill(os.getpid(), {int(death)}))
sys.exit(main(["classify", "in.fits", "-o", "out.csv"]))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode
    assert not list(Path().glob("*.csv"))
    assert len(list(Path().glob(".*.partial"))) == left


def test_names_in_words_and_units_as_people_type_them():
    clean = simulate(400, seed=5)
    typed = clean.copy()
    for name in "petroR50_r", "petroR90_r":
        typed[name] /= 60
    typed.rename_columns(
        ["petroR50_r", "petroR90_r", "modelMag_u", "expAB_r"],
        ["Petro R50 r (arcmin)", "petro_r90_r", "Model Mag u [mag]", "Exp AB r"],
    )
    morphnet.write(typed, "in.csv")
    names, rows = Path("in.csv").read_text().split("\n", 1)
    units = ",".join("arcmin" * (name == "petro_r90_r") for name in typed.colnames)
    Path("in.csv").write_text("\n".join([names, units, rows]))
    assert_streams_as_whole("in.csv", "fits")
    found, expected = morphnet.read("streamed.fits"), morphnet.classify(clean)
    np.testing.assert_allclose(found["t_type"], expected["t_type"], atol=1e-3)
