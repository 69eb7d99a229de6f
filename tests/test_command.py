import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

import astro_morphnet as morphnet
from astro_morphnet.cli import main

EXAMPLE = Path(__file__).parents[1] / "examples" / "simulated_galaxies.csv"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_bytes(EXAMPLE.read_bytes())

    def run(line, code=0):
        assert main(line.split()) == code
        return capsys.readouterr()

    return run


def test_the_readme_example(tmp_path):
    command = [
        sys.executable,
        "-m",
        "astro_morphnet",
        "classify",
        EXAMPLE,
        "-o",
        tmp_path / "t.fits",
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "500 of 500 rows typed" in done.stdout
    assert not done.stderr
    expected = morphnet.classify(EXAMPLE)["t_type"]
    np.testing.assert_allclose(morphnet.read(tmp_path / "t.fits")["t_type"], expected, atol=1e-4)


def test_nothing_is_overwritten_without_leave(run):
    assert "--overwrite" in run("classify in.csv -o in.csv", 1).err
    assert Path("in.csv").read_bytes() == EXAMPLE.read_bytes()
    assert run("classify in.csv -o in.csv --overwrite -q").out == ""
    assert "--prefix" in run("classify in.csv", 1).err
    run("classify in.csv -o both.ecsv --prefix s_ -m structure")
    assert {"t_type", "s_t_type"} <= set(morphnet.read("both.ecsv").colnames)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("classify absent.csv", "absent.csv"),
        ("classify in.csv -o out.xyz", "out.xyz"),
        ("classify in.csv -m in.csv", "not a model"),
        ("classify in.csv -o out.fits --report r.xyz", "r.xyz"),
        ("classify in.csv --column redshift=nope", "nope"),
        ("train in.csv -l nope -o m.npz", "nope"),
        ("train in.csv -l T_simulated -o m.npz --option epochs=many", "epochs"),
        ("report in.csv", "Classify it first"),
        ("fetch nowhere -o out.csv", "no fetcher"),
        ("fetch simbad -o out.csv", "Give targets"),
        ("fetch simbad in.csv --names M51 -o out.csv", "not both"),
        ("classify in.csv --fetch nowhere", "no fetcher"),
        ("classify in.csv --fetch-option radius=5", "needs --fetch"),
        ("train in.csv -o m.npz", "label"),
    ],
)
def test_errors_are_one_line_on_stderr(run, line, words):
    said = run(line, 1)
    assert (said.out, said.err.count("\n")) == ("", 1)
    assert words in said.err
    assert [path.name for path in Path().iterdir()] == ["in.csv"]


def test_from_training_to_a_papers_numbers(run):
    run(
        "train in.csv -l T_simulated -o m.npz -f ball,expAB_r "
        "--option hidden=4,3 --option optimizer=rprop"
    )
    assert morphnet.load_model("m.npz").backend.network.hidden == (4, 3)
    run("cross-validate in.csv -l T_simulated --backend linear --folds 3 -o s.json --report s.txt")
    expected = morphnet.cross_validate("in.csv", "T_simulated", backend="linear", folds=3).metrics
    assert json.loads(Path("s.json").read_text())["metrics"] == expected
    assert f"{expected['rms']:.3f}" in Path("s.txt").read_text()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("evaluate in.csv -l T_simulated", "coverage"),
        ("recalibrate in.csv -l T_simulated -o m.npz", "recalibrated"),
        ("compare-models in.csv -l T_simulated --models linear,naive_bayes", "behind"),
        ("feature-importance in.csv -l T_simulated --backend linear -f ball", "cat_g_r"),
        (
            "search-features in.csv -l T_simulated --backend linear -f cat_g_r expAB_r",
            "cat_g_r, expAB_r",
        ),
        ("compare-experts in.csv --labels T_simulated -m catalogue", "rms difference"),
        ("models", "structure"),
        ("models catalogue", "Nair"),
        ("plugins", "naive_bayes"),
    ],
)
def test_the_other_verbs(run, line, words):
    assert words in run(line).out


def test_extract_fractions_and_report(run):
    assert "500 of 500 rows measured" in run("extract in.csv -f structure -o features.csv").out
    assert "cat_log_size" in morphnet.read("features.csv").colnames
    run("classify in.csv -o typed.fits")
    run("fractions typed.fits --by redshift --bins 0,0.05,0.2 -o fractions.csv")
    assert morphnet.read("fractions.csv")["fraction"].sum() == pytest.approx(2)
    for by in "--by redshift --classes early-late", "--by hubble_type", "":
        run(f"fractions typed.fits {by} --report fractions.png --overwrite")
        assert Path("fractions.png").read_bytes().startswith(b"\x89PNG")
    run("report typed.fits -o typed.html")
    assert "500 of 500" in Path("typed.html").read_text()


def test_training_without_labels(run):
    run("train in.csv --backend som -o map.npz -q")
    run("classify in.csv -m map.npz -o placed.ecsv -q")
    assert "som_x" in morphnet.read("placed.ecsv").colnames


def test_several_images_or_their_folder(run):
    Path("stamps").mkdir()
    y, x = np.indices((64, 64)) - 32
    for name, radius in ("a", 3), ("b", 5):
        cube = np.exp(-np.hypot(x, y) / radius) + np.random.default_rng(0).normal(
            0, 0.01, (5, 64, 64)
        )
        fits.writeto(f"stamps/{name}.fits", cube)
    run("extract stamps/a.fits stamps/b.fits -f rings --bands ugriz -o listed.ecsv")
    run("extract stamps -f rings --bands 1,2,3 -o folder.ecsv")
    run("extract stamps -f rings -o unnamed.ecsv")
    listed, folder, unnamed = (morphnet.read(f"{n}.ecsv") for n in ("listed", "folder", "unnamed"))
    assert [Path(path).name for path in listed["image"]] == ["a.fits", "b.fits"]
    assert listed["image"].tolist() == folder["image"].tolist()
    for table, unreadable in (listed, False), (folder, False), (unnamed, True):
        assert ((table["feature_flags"] & morphnet.Flag.UNREADABLE > 0) == unreadable).all()


def test_cluster_types_counts_labels_by_cluster(galaxies, tmp_path):
    placed, out = tmp_path / "placed.fits", tmp_path / "clusters.csv"
    model = morphnet.train(galaxies, None, backend="som", clusters=3)
    morphnet.write(morphnet.classify(galaxies, model), placed)
    assert main(["cluster-types", str(placed), "-l", "T_simulated", "-o", str(out)]) == 0
    assert list(morphnet.read(out)["cluster"]) == [0, 1, 2]
