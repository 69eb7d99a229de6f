"""Built-in back ends. They see arrays and know no astronomy."""

from ..plugin import hookimpl


@hookimpl
def morphnet_backends() -> dict[str, str]:
    return {
        "mlp": f"{__name__}.mlp:MLP",
        "linear": f"{__name__}.linear:Linear",
        "naive_bayes": f"{__name__}.naive_bayes:NaiveBayes",
    }
