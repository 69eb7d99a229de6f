"""The command's own lines, and the package's messages in the command's syntax."""

import ast
import re
import shlex
import sys
from collections.abc import Collection

from ..text import printable

#: ``name=value`` as in a Python call, where the value may be left out.
_KEYWORD = re.compile(
    r"(?<![\w/\\.-])(?<!--option )(?<!--column )([a-z_]+)="
    r"""(\{[^{}]*\}|\[[^][]*\]|\([^()]*\)|'[^']*'|"[^"]*"|True|False|-?\d+(?:\.\d+)?|(?![\w=]))"""
)


def say(message: str) -> None:
    """Write one line to stderr."""
    if sys.stderr is not None:
        sys.stderr.write(f"morphnet: {printable(message)}\n")


def in_command_syntax(message: str, flags: Collection[str]) -> str:
    """Rewrite the Python keywords in a message for a subcommand that has these flags.

    ``prefix='nn_'`` becomes ``--prefix nn_``, and ``size=64`` becomes ``--option size=64``.
    """

    def rewritten(match: re.Match[str]) -> str:
        name, text = match.groups()
        flag = "--column" if name == "columns" else f"--{name.replace('_', '-')}"
        try:
            value = ast.literal_eval(text or "True")
        except (ValueError, SyntaxError):
            return match[0]
        if flag not in flags or value is False:
            given = _word(value) if text else "..."
            return f"--option {name}={given}" if "--option" in flags else match[0]
        if flag == "--column" and isinstance(value, dict):
            return " ".join(f"{flag} {_word(f'{key}={own}')}" for key, own in value.items())
        if isinstance(value, dict):
            value = [f"{key}={each}" for key, each in value.items()]
        if isinstance(value, list | tuple):
            value = ",".join(map(str, value))
        return flag if value is True else f"{flag} {_word(value)}"

    instead = "--detect" if "--detect" in flags else "morphnet detect"
    message = message.replace("detect, as in classify(detect(frame))", instead)
    return _KEYWORD.sub(rewritten, message)


def _word(value: object) -> str:
    return shlex.quote(str(value))
