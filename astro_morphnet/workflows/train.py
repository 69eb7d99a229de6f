"""Training a model."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..arrays import Progress
from ..io import Data
from ..model import Model, ModelLike
from ..model.domain import Limits
from ..model.fit import TrainingSet
from ..reports.progress import progress_callback
from ..schemes import SchemeLike


def train(
    data: Data,
    label: str | None,
    *,
    features: str | Iterable[str] = "auto",
    backend: str = "mlp",
    scheme: SchemeLike = None,
    seed: int = 0,
    progress: Progress | bool | None = None,
    columns: Mapping[str, str] | None = None,
    output: str | None = None,
    class_weights: str | Mapping[str, float] | None = None,
    weights: str | None = None,
    extra_labels: Iterable[str] = (),
    limits: Limits | None = None,
    locus: Sequence[str] = (),
    prior_by: str | None = None,
    start: ModelLike | None = None,
    extracted: bool = False,
    calibrate: bool = True,
    name: str | None = None,
    card: Mapping[str, Any] | None = None,
    **options: Any,
) -> Model:
    """Train a calibrated model on a labelled table.

    Parameters
    ----------
    data, columns
        As for `classify`.
    label
        The column of types. Rows with none, or with a special code, are left out and counted.
        An unsupervised back end learns from those rows too, and its label may be None. With
        ``calibrate=False`` it may hold a probability for each of the scheme's outcomes.
    features
        Extractors, single features of theirs, and plain columns. ``"auto"`` takes the
        quantities that the extractors recognise, and no other column.
    backend
        ``"mlp"``, or any other that `plugins` lists.
    scheme
        By default the labels are T or spelled types, and ones that may be something else are an
        error. Otherwise ``"t"``, ``"hubble"``, ``"hyperleda"``, ``"shimasaku"``, ``"classes"``
        (the five), or a dict from your codes to types. For classes of your own: ``"unordered"``,
        ``"ordered"`` if they are numbers, or a list of them in order.
    seed
        The same seed gives the same model on one machine.
    progress
        A function of steps done and steps in all, or whether to show a bar. By default a bar
        appears on a terminal.
    output
        ``"classes"``, a probability for each stage or label, or ``"value"``, one number.
    class_weights
        ``"balanced"``, or a dict such as ``{"Irr": 5}``. Calibration undoes their effect on the
        probabilities.
    weights
        A column of weights for the rows.
    extra_labels
        Columns of further labels, for a back end that can learn them beside the types.
    limits
        The range of any feature, in place of its training values': ``(low, high)``, or
        ``(far_low, low, high, far_high)`` to say also where rows are masked, or None for no limit.
    locus
        Features that keep to a narrow band together, such as colours. Rows off it are flagged.
    prior_by
        A feature along which to record the training mix of classes, for `type_fractions`.
    start
        A model whose weights to start from, for a back end that can.
    extracted
        The table's columns are the features themselves, as `extract` gives them, with any
        variances in ``<feature>_variance``. Use it for features that you have simulated.
    calibrate
        With False, the errors are the back end's own until you call `Model.calibrate`.
    name
        The model's name.
    card
        Entries for `Model.card`, such as ``description``, ``credits`` and ``scores``.
    **options
        Those of the extractors in use, as for `classify`, and the back end's own. The MLP's
        include ``hidden``, ``ensemble``, ``epochs`` and ``optimizer``. Each back end's class
        lists them all, as in ``help(astro_morphnet.backends.mlp.MLP)``.

    Returns
    -------
    Model

    Raises
    ------
    TrainingError
        If fewer than 20 rows are usable, they have one class, or training diverges.

    Examples
    --------
    >>> table = morphnet.read("examples/simulated_galaxies.csv")
    >>> morphnet.train(table, "T_simulated", features=["cat_g_r", "cat_u_g"], backend="linear")
    <Model 'linear on T_simulated': linear, 2 features>
    """
    arguments = {k: v for k, v in locals().items() if k not in ("progress", "options")}
    training_set = TrainingSet.prepare(**arguments, **options)
    with progress_callback(progress, "Training") as callback:
        return training_set.fit(slice(None), callback)
