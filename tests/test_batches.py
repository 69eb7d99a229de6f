import bz2
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from comparing import assert_same
from simulate import simulate

import astro_morphnet as morphnet
from astro_morphnet import Flag, classify_files
from astro_morphnet.cli import main


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    for seed, name in enumerate(["a.fits", "b.csv.gz", "c.parquet"]):
        morphnet.write(simulate(30 + seed, seed), f"in/{name}")
    Path("in/README").write_text("Not a table.")


def statuses(*arguments, **keywords):
    return classify_files("in", "out", *arguments, **keywords)["status"].tolist()


def test_each_input_gets_an_output_once():
    files = classify_files("in", "out")
    assert files["output"].tolist() == ["out/a.fits", "out/b.csv.gz", "out/c.parquet"]
    assert files["rows"].tolist() == [30, 31, 32]
    assert_same(morphnet.read("out/c.parquet"), morphnet.classify("in/c.parquet"))
    Path("out/a.fits").unlink()
    assert statuses() == ["done", "skipped", "skipped"]
    assert statuses(overwrite=True) == ["done"] * 3
    assert statuses(format="ecsv") == ["done"] * 3
    assert len(morphnet.read("out/b.ecsv")) == 31


def test_only_the_same_work_counts_as_done():
    model = morphnet.load_model("catalogue")
    model.save("model.npz")
    statuses(model)
    assert statuses("model.npz") == ["skipped"] * 3
    assert statuses("structure") == statuses(model, dereddened=True) == ["failed"] * 3
    morphnet.write(simulate(40), "in/a.fits", overwrite=True)
    os.truncate("out/c.parquet", 100)
    assert statuses(model) == ["failed", "skipped", "failed"]
    assert len(morphnet.read("out/a.fits")) == 30


def test_a_bad_file_stops_no_other(capsys):
    os.truncate("in/a.fits", 6000)
    assert main(["classify", "in", "absent.csv", "-o", "out"]) == 1
    said = capsys.readouterr()
    assert [line.split(":")[0] for line in said.out.splitlines()] == [
        *("failed", "done", "done", "failed")
    ]
    assert "cut short" in said.err and "absent.csv" in said.err and "2 of 4" in said.err
    assert not Path("out/a.fits").exists()
    morphnet.write(simulate(5), "in/a.fits", overwrite=True)
    assert main(["classify", "in", "-o", "out"]) == 0
    assert capsys.readouterr().out.count("skipped") == 2


@pytest.mark.parametrize("inputs", ["in", "in/a.fits in/b.csv.gz in/c.parquet"])
def test_one_output_stacks_the_inputs(inputs):
    assert main(f"classify {inputs} -o all.fits -q".split()) == 0
    assert len(morphnet.read("all.fits")) == 93


def save_stamp(path):
    y, x = np.indices((64, 64)) - 32
    noise = np.random.default_rng(0).normal(0, 0.01, x.shape)
    fits.writeto(path, np.exp(-np.hypot(x, y) / 4) + noise)


def test_a_folder_of_images_is_one_table():
    Path("stamps").mkdir()
    save_stamp("stamps/a.fits")
    assert classify_files("stamps", "out")["output"].tolist() == ["out/stamps.fits"]


def test_every_table_of_a_folder_is_typed_and_the_rest_named():
    save_stamp("in/stamp.fits")
    Path("in/notes.txt").write_text("These are the tiles\nof the northern field\n")
    Path("in/c.parquet").rename("in/c.pq")
    Path("in/a.fits").rename("in/a.fts")
    simulate(7).write("in/d.txt", format="ascii.basic")
    Path("in/e.dat.bz2").write_bytes(bz2.compress(Path("in/d.txt").read_bytes()))
    with pytest.warns(morphnet.MorphnetWarning, match=r"tables, without notes.txt, stamp.fits\."):
        files = classify_files("in", "out")
    outputs = [Path(path).name for path in files["output"]]
    assert outputs == ["a.fits", "b.csv.gz", "c.fits", "d.fits", "e.fits"]
    assert files["rows"].tolist() == [30, 31, 32, 7, 7]


def test_a_table_is_redone_when_its_images_arrive():
    Path("list.csv").write_text("image\nlate.fits\n")

    def run():
        status = classify_files("list.csv", "out")["status"][0]
        return status, bool(morphnet.read("out/list.csv")["morph_flags"][0] & Flag.UNREADABLE)

    assert [run(), run()] == [("done", True), ("skipped", True)]
    save_stamp("late.fits")
    assert [run(), run()] == [("done", False), ("skipped", False)]


def test_an_output_without_its_receipt_is_redone_unless_it_is_the_users():
    statuses()
    shutil.rmtree("out/.morphnet")
    morphnet.write(simulate(3), "out/a.fits", overwrite=True)
    assert statuses() == ["failed", "done", "done"]
    assert statuses() == ["failed", "skipped", "skipped"]
    assert len(morphnet.read("out/a.fits")) == 3


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("in -o in --overwrite", "replace an input"),
        ("in/a.fits other/a.csv -o out --format csv", "all be written as a.csv"),
        ("in -o out --format xls", "format must be"),
        ("in -o out.csv --format csv", "folder of outputs"),
        ("in -o out --report r.html", "one output file"),
        ("in -o out --scheduler many", "scheduler must be"),
        ("in -o out -m nope", "no model"),
        ("in -o in/README", "Cannot make the folder"),
    ],
)
def test_a_bad_request_does_no_work(capsys, line, words):
    assert main(["classify", *line.split()]) == 1
    assert words in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["in"]
