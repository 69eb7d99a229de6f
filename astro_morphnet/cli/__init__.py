"""The ``morphnet`` command: arguments and exit codes, and no logic of its own."""

import contextlib
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence

from ..errors import MorphnetError
from .arguments import parse
from .messages import in_command_syntax, say


def main(arguments: Sequence[str] | None = None) -> int:
    """Give 0 on success, 1 for bad input, 2 for bad usage and 130 after Ctrl-C or SIGTERM."""
    chosen = parse(sys.argv[1:] if arguments is None else arguments)

    def tell(kind: str, message: object) -> None:
        say(f"{kind}: {in_command_syntax(str(message), chosen.flags)}")

    with warnings.catch_warnings(), _stopping_cleanly(), _with_stdout():
        warnings.showwarning = lambda message, *details, **more: tell("warning", message)
        try:
            chosen.run(chosen)
            sys.stdout.flush()
        except MorphnetError as error:
            tell("error", error)
        except KeyboardInterrupt:
            say("interrupted")
            return 130
        except OSError as error:
            if not isinstance(error, BrokenPipeError):  # a reader such as head may just go
                say(f"error: {error}")
            _abandon_stdout()
        except MemoryError:
            say("error: Out of memory. Close other programs, or work on fewer rows at a time.")
        except Exception as error:
            if sys.flags.dev_mode:
                raise
            say(
                f"error: {error!r}. This is a fault in morphnet or a plugin. Please report it, "
                "with the traceback from running again with PYTHONDEVMODE=1."
            )
        else:
            return 0
    return 1


@contextlib.contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """Take a batch system's SIGTERM as Ctrl-C, so that partial files are removed."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(ValueError):  # only the main thread has signals
            before = signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGTERM, before)
        yield


@contextlib.contextmanager
def _with_stdout() -> Iterator[None]:
    """Discard what is printed if the command was started with its stdout closed."""
    with contextlib.ExitStack() as stack:
        if sys.stdout is None:
            nowhere = stack.enter_context(open(os.devnull, "w"))  # noqa: PTH123
            stack.enter_context(contextlib.redirect_stdout(nowhere))
        yield


def _abandon_stdout() -> None:
    """Keep Python's last flush from failing again."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
