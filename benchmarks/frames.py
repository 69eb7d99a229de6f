"""Time `detect` beside plain sep, and measure the memory that a large frame takes.

python benchmarks/frames.py
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import sep
from astropy.io import fits
from timing import Targets, command, heading, measured, row

from simulate_frame import CELL, simulate_frame  # isort: skip  # timing sets the path

import astro_morphnet as morphnet

SIDE, LARGE = 3000, 10_000
PLAIN = """
import sys, sep
from astropy.io import fits
from astropy.table import Table
data = fits.getdata(sys.argv[1]).astype("f4")
sky = sep.Background(data)
Table(sep.extract(data - sky, 1.5, err=sky.globalrms)).write(sys.argv[2], overwrite=True)
"""


def cpu_seconds(action: Callable[[], object]) -> float:
    """The least of three runs, with that of any processes that they start."""
    import resource

    def clock() -> float:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    times = []
    for _ in range(3):
        start = clock()
        action()
        times.append(clock() - start)
    return min(times)


def plain_sep(path: Path) -> None:
    data = fits.getdata(path).astype("f4")
    sky = sep.Background(data)
    sep.extract(data - sky, 1.5, err=sky.globalrms)


def main() -> int:
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, "frame.fits"), Path(folder, "out.fits")
        simulate_frame(SIDE)[0].writeto(path)
        ours = ("-m", "astro_morphnet", "detect", path, "-q", "-o", out, "--overwrite")
        heading(f"CPU seconds, {SIDE:,} pixels square", "detect", "one plain pass of sep")
        for name, actions in {
            "in Python": (lambda: morphnet.detect(path), lambda: plain_sep(path)),
            "as a command": (command(*ours), command("-c", PLAIN, path, out)),
        }.items():
            row(name, *(f"{cpu_seconds(action):.2f}" for action in actions))

        simulate_frame(LARGE)[0].writeto(path, overwrite=True)
        took, peak, _ = measured(
            *ours[:2], "classify", *ours[3:], "--detect", "--scheduler", "synchronous"
        )
        typed = morphnet.read(out)
        assert abs(len(typed) / (LARGE // CELL) ** 2 - 1) < 0.02
        name = f"peak GB to detect and type a frame {LARGE:,} pixels square"
        targets.check(name, f"{peak:.2f}", "< 2", peak < 2)
        print(f"That took {took:.0f} s: {len(typed):,} sources, {typed['t_type'].count():,} typed.")
    return int(targets.missed)


if __name__ == "__main__":
    sys.exit(main())
