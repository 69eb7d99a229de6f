"""The ``morphnet`` command: arguments and exit codes, and no logic of its own."""

import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from ..errors import MorphnetError
from .arguments import parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Give 0 on success, 1 for bad input, 2 for bad usage and 130 after Ctrl-C."""
    chosen = parser().parse_args(arguments)
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            chosen.run(chosen)
            sys.stdout.flush()
        except MorphnetError as error:
            _say(f"error: {error}")
            return 1
        except KeyboardInterrupt:
            _say("interrupted")
            return 130
        except BrokenPipeError:
            # The reader, such as head, has gone; keep Python's last flush from complaining.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 1
    return 0


def _show_warning(message: Any, *details: Any, **more: Any) -> None:
    _say(f"warning: {message}")


def _say(message: str) -> None:
    sys.stderr.write(f"morphnet: {''.join(c if c.isprintable() else ' ' for c in message)}\n")
