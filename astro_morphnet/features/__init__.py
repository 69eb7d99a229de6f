"""Built-in extractors. They turn columns into features and know no back end."""

from ..plugin import hookimpl


@hookimpl
def morphnet_extractors() -> dict[str, str]:
    return {
        name: f"{__name__}.catalogue:{name.upper()}" for name in ("catalogue", "structure", "ball")
    }
