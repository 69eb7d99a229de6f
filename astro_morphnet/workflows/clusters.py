"""How the clusters that a model found relate to known types."""

from astropy.table import Table

from ..errors import ColumnError
from ..io import Data, as_table
from ..results.clusters import cluster_table, has_clusters
from ..results.table import ResultColumns
from ..schemes import SchemeLike, read_labels
from ..tables import column_name


def cluster_types(
    classified: Data, label: str, *, scheme: SchemeLike = None, prefix: str | None = None
) -> Table:
    """Count the known types in each cluster of a map or an autoencoder.

    Parameters
    ----------
    classified : Table, DataFrame or path
        What `classify` gave.
    label : str
        The column of known types. Some rows may have none.
    scheme : str, list or dict, optional
        What the labels mean, as for `train`.
    prefix : str, optional
        Which results to use, if the table has several sets.

    Returns
    -------
    Table
        A row per cluster, in order along the main trend: its ``n`` rows; the ``mean_t`` and
        ``sd_t`` of its types, or the ``commonest`` of your own labels; and ``n_<class>``.

    Examples
    --------
    >>> table = morphnet.read("examples/simulated_galaxies.csv")
    >>> som = morphnet.train(table, None, backend="som", shape=(4, 6), clusters=3)
    >>> clusters = morphnet.cluster_types(morphnet.classify(table, som), "T_simulated")
    >>> clusters.colnames[:5]
    ['cluster', 'n', 'mean_t', 'sd_t', 'n_E']
    >>> len(clusters), int(clusters["n"].sum())
    (3, 500)
    """
    results = ResultColumns(as_table(classified), prefix)
    if not has_clusters(results):
        raise ColumnError(
            f"The table has no result column {results.prefix + 'cluster'!r}. Classify it with a "
            "model whose back end is 'som' or 'autoencoder'."
        )
    labels = results.table[column_name(results.table, label, "the label")]
    return cluster_table(results.numbers("cluster"), read_labels(labels, scheme))
