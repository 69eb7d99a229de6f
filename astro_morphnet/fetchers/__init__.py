"""Built-in fetchers: the only code that touches the network."""

from ..plugin import hookimpl


@hookimpl
def morphnet_fetchers() -> dict[str, str]:
    modules = {name: name for name in ("sdss", "cutouts", "vizier", "simbad", "ned", "photometry")}
    modules["sdss-spectra"] = "spectra"
    return {name: f"{__name__}.{module}:fetch" for name, module in modules.items()}
