"""Time `similar` on a million embeddings.

python benchmarks/similar.py
"""

import sys

import numpy as np
from astropy.table import MaskedColumn, Table
from timing import Targets, seconds

import astro_morphnet as morphnet

ROWS, LENGTH = 1_000_000, 32


def main() -> int:
    vectors = np.random.default_rng(0).standard_normal((ROWS, LENGTH), np.float32)
    vectors[1::100] = np.nan  # as `extract` gives them, with some images unreadable
    table = Table(
        {"id": np.arange(ROWS), "embedding": MaskedColumn(vectors, mask=np.isnan(vectors))}
    )
    table["embedding"][-1] = vectors[0] + 0.01
    found, targets = [], Targets()
    took = seconds(lambda: found.extend(morphnet.similar(table, 0)["id"]))
    assert found[0] == ROWS - 1
    targets.check(
        "seconds for a first search of a million embeddings", f"{took:.2f}", "< 1", took < 1
    )
    return int(targets.missed)


if __name__ == "__main__":
    sys.exit(main())
