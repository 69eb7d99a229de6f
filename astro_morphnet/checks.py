"""Checking the values of options."""

import inspect
import numbers
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import fields
from typing import Any

from .errors import OptionError


def refuse_unknown(options: Mapping[str, Any], known: Sequence[str], owner: str) -> None:
    if unknown := sorted(options.keys() - known):
        choices = ", ".join(known) or "none"
        raise OptionError(f"The {owner} has no option {unknown[0]!r}. It has: {choices}.")


def call_checked(
    function: Callable[..., Any], title: str, /, *arguments: Any, **options: Any
) -> Any:
    """Call a function, with an `OptionError` if it does not take these arguments."""
    try:
        inspect.signature(function).bind(*arguments, **options)
    except TypeError as error:
        raise OptionError(f"The {title} cannot be called so: {error}.") from None
    return function(*arguments, **options)


def given_options(options: Mapping[str, Any], kind: Any, owner: str, sizes: str) -> dict[str, Any]:
    """Give keywords for the dataclass ``kind``, without Nones; the option ``sizes`` as a tuple."""
    refuse_unknown(options, [field.name for field in fields(kind)], owner)
    given = {name: value for name, value in options.items() if value is not None}
    layers = given.get(sizes, getattr(kind, sizes))
    return given | {sizes: tuple(layers) if isinstance(layers, Collection) else (layers,)}


def require(name: str, value: Any, holds: Any, wanted: str) -> None:
    if not holds:
        raise OptionError(f"{name} must be {wanted}, not {value!r}.")


def require_count(name: str, value: Any, most: int) -> None:
    require(name, value, is_count(value) and value <= most, f"a whole number from 1 to {most:,}")


def require_share(name: str, value: Any) -> None:
    require(name, value, is_number(value) and 0 <= value < 1, "in [0, 1)")


def require_positive(name: str, value: Any) -> None:
    require(name, value, is_number(value) and value > 0, "above 0")


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real)


def is_count(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and int(value) >= 1
