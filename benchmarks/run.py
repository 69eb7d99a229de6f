"""Run the benchmarks and print their figures as Markdown. Run on an idle machine.

    python benchmarks/run.py                  # every section
    python benchmarks/run.py streaming dask   # some of them

The exit code is 1 if a target is missed or a section fails.
"""

import argparse
import os
import platform
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

HERE = Path(__file__).resolve().parent
#: Each section's script.
SECTIONS = {name: f"{name}.py" for name in ("verbs", "classifying", "streaming", "similar")}
SECTIONS["dask"] = "workers.py"
SECTIONS |= {
    n: f"{n}.py" for n in ("training", "images", "frames", "morphometry", "spectra", "maps")
}
LIBRARIES = ("numpy", "astropy", "pyarrow", "tensorflow", "scikit-learn", "dask")


def run(name: str, *arguments: object) -> bool:
    """Print a section's own tables, then its targets, then its other lines."""
    start, line = time.perf_counter(), [sys.executable, HERE / SECTIONS[name], *arguments]
    done = subprocess.run(list(map(str, line)), capture_output=True, text=True)
    tables, targets, remarks = [], [], []
    for text in done.stdout.splitlines():
        if text.endswith(("| met |", "| MISSED |")):
            targets.append(text)
        elif text.startswith("|") or not text:
            tables.append(text)
        else:
            remarks.append(f"- {text.strip()}")
    if targets:
        targets[:0] = "| measure | figure | target | |", "| --- | --- | --- | --- |"
    if done.returncode and ("Traceback" in done.stderr or "| MISSED |" not in done.stdout):
        remarks.append(f"- FAILED with the exit code {done.returncode}")
        print(done.stderr[-3000:], file=sys.stderr)
    took = time.perf_counter() - start
    title = [f"## {name}", "", f"`python benchmarks/run.py {name}` ({took:.0f} s)"]
    blocks = ("\n".join(lines).strip() for lines in (title, tables, targets, remarks))
    print("", *filter(None, blocks), sep="\n\n", flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    data = HERE.parents[1] / "shared" / "data"
    parser.add_argument("--data", default=data, help="the survey data, for the section spectra")
    chosen = parser.parse_args()
    if unknown := set(chosen.sections) - SECTIONS.keys():
        parser.error(f"there is no section {min(unknown)}")
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {libraries}.")
    names = chosen.sections or SECTIONS
    passed = [run(name, *[chosen.data] * (name == "spectra")) for name in names]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
