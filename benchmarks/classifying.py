"""Time `classify` through the command and through Python. Run on an idle machine."""

import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.neural_network import MLPClassifier
from timing import Targets, command, seconds, simulate

import astro_morphnet as morphnet


def through_the_command(folder: Path, targets: Targets) -> None:
    baseline = command("-c", "import astropy.table")
    for suffix in "csv", "fits":
        source, out = folder / f"in.{suffix}", folder / f"out.{suffix}"
        morphnet.write(simulate(1000, seed=11), source)
        ours = command("-m", "astro_morphnet", "classify", source, "-o", out, "--overwrite")
        pairs = [(seconds(ours), seconds(baseline)) for _ in range(15)]
        mine, theirs = map(statistics.median, zip(*pairs, strict=True))
        name = f"1,000 rows, {suffix}: {mine:.3f} s over the import's {theirs:.3f} s"
        targets.check(name, f"{mine / theirs:.2f}x", "<= 1.5x", mine <= 1.5 * theirs)
    for suffix in "csv", "fits", "parquet":
        source, out = folder / f"large.{suffix}", folder / f"typed.{suffix}"
        morphnet.write(simulate(10**6, seed=12), source)
        took = seconds(command("-m", "astro_morphnet", "classify", source, "-o", out))
        print(f"1,000,000 rows, {suffix} to {suffix}: {took:.1f} s")


def through_python() -> None:
    """The peers run the same network on ready-made inputs, so they do less than we do."""
    model = morphnet.load_model("catalogue")
    network, keras_model = model.backend.network, model.to_keras()
    peer = MLPClassifier(network.hidden)
    peer.partial_fit(np.zeros((17, network.inputs), np.float32), range(17), classes=range(17))
    for rows in 100, 10**4, 10**6:
        table = simulate(rows, seed=13)
        x = np.ascontiguousarray(model.scaled_inputs(table))
        encoded = np.ascontiguousarray(network.encode(x.T).T)
        times = {
            "classify, Table to Table": lambda table=table: morphnet.classify(table),
            "scikit-learn, network only": lambda x=encoded: peer.predict_proba(x),
            "Keras, network only": lambda x=x: keras_model.predict(x, batch_size=8192, verbose=0),
        }
        print(f"{rows:,} rows:", "; ".join(f"{k} {seconds(v, 3):.4f} s" for k, v in times.items()))


if __name__ == "__main__":
    found = Targets()
    with tempfile.TemporaryDirectory() as scratch:
        through_the_command(Path(scratch), found)
    through_python()
    sys.exit(found.missed)
