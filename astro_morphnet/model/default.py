"""Which shipped model suits a table."""

import contextlib
from collections.abc import Mapping

from astropy.table import Table

from ..errors import ColumnError, NoInputsError
from ..features.image.columns import image_columns
from ..plugin import Columns, registry


def default_model(table: Table, columns: Mapping[str, str] | None) -> str:
    """Go by the columns' names and shapes, so that a catalogue loads no code for pixels."""
    view = Columns(table[:0], columns)
    with contextlib.suppress(NoInputsError):
        image_columns(view)
        return "image"
    try:
        registry.find("extractor", "catalogue").load().extract(view)
    except NoInputsError as error:
        with contextlib.suppress(NoInputsError):
            registry.find("extractor", "spectrum").load().extract(view)
            return "spectrum"
        raise NoInputsError(
            f"{error} Images need a column `image` (or image_g, image_r, image_i) of paths or "
            "arrays. Spectra need a column `spectrum`, or arrays in `wavelength` and `flux`."
        ) from None
    except ColumnError:
        pass  # a catalogue, whose model will name the fault if the caller's options leave one
    return "catalogue"
