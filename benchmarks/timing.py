"""What the benchmarks share."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "examples"))
from simulate import simulate

__all__ = ["Targets", "command", "seconds", "simulate"]


def seconds(action: Callable[[], object], repeats: int = 1) -> float:
    """The shortest of several runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


def command(*arguments: object) -> Callable[[], object]:
    """Run Python in a new process."""
    line = [sys.executable, *map(str, arguments)]
    return lambda: subprocess.run(line, check=True, capture_output=True)


class Targets:
    """Prints each figure beside its target, and remembers a miss for the exit code."""

    missed = False

    def check(self, name: str, figure: str, target: str, met: bool) -> None:
        self.missed |= not met
        print(f"{name:52} {figure:>10}   target {target}: {'met' if met else 'MISSED'}", flush=True)
