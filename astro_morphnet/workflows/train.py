"""Training a model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from ..arrays import Array, Progress
from ..errors import OptionError
from ..io import Data, as_table
from ..model import Model, ModelLike, as_model
from ..model.domain import Limits
from ..model.fit import LabelledRows, Settings, Targets
from ..model.inputs import Inputs, Request
from ..plugin import Backend
from ..reports.progress import progress_callback
from ..schemes import SchemeLike
from ..tables import as_names, column_name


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


class TrainingSet(LabelledRows):
    """Labelled rows with the features that the user chose, as cross-validation also needs them."""

    @classmethod
    def prepare(
        cls,
        data: Data,
        label: str | None,
        *,
        features: str | Iterable[str] = "auto",
        scheme: SchemeLike = None,
        columns: Mapping[str, str] | None = None,
        weights: str | None = None,
        extra_labels: Iterable[str] = (),
        start: ModelLike | Backend | None = None,
        extracted: bool = False,
        **options: Any,
    ) -> Self:
        """Read the labels and measure the features. The arguments are those of `train`."""
        table = as_table(data, columns)
        label = None if label is None else column_name(table, label, "the label")
        weights = None if weights is None else column_name(table, weights, "weights")
        extra = as_names(extra_labels, "extra_labels") if extra_labels else []
        extra = [column_name(table, name, "extra_labels") for name in extra]
        targets = Targets.read(table, label, scheme, weights, extra)
        own = options.keys() & vars(Settings()).keys() - {"options"}
        settings = Settings(**{name: options.pop(name) for name in own})
        settings = replace(settings, start=_start_backend(start, settings))

        hidden, learnt = (*extra, *([label] if label else [])), frozenset(table.colnames)
        request = Request(columns, options, hidden, strict=True, extracted=extracted, learnt=learnt)
        names = as_names(features, "features")
        if "auto" in names and (default := settings.backend_class.default_features):
            names = [*default, *(name for name in names if name != "auto")]
        inputs = Inputs.choose(table, names, request)
        return cls.measure(table, label, targets, inputs, request, settings, scheme)

    def fit(self, rows: slice | Array, progress: Progress) -> Model:
        """Fit scaling, range, back end and calibration on these rows and no others."""
        return Model(**self.learn(rows, progress).fields)


def _start_backend(start: ModelLike | Backend | None, settings: Settings) -> Backend | None:
    """Give the fitted back end whose weights to start from."""
    backend = settings.backend_class
    if start and backend.needs_scaling and "start" in backend.keywords:
        raise OptionError(
            f"The weights of {settings.backend!r} hold only for their own model's features and "
            "scaling. Leave out start, or use that model's fine_tune."
        )
    start = start or backend.default_start
    return start if isinstance(start, Backend | None) else as_model(start).backend
