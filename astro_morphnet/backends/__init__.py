"""Built-in back ends. They see arrays and know no astronomy."""

from ..plugin import hookimpl


@hookimpl
def morphnet_backends() -> dict[str, str]:
    return {
        "mlp": f"{__name__}.mlp:MLP",
        "linear": f"{__name__}.baselines:Linear",
        "naive_bayes": f"{__name__}.baselines:NaiveBayes",
        "cnn": f"{__name__}.cnn:CNN",
        "convnext": f"{__name__}.convnext:ConvNeXt",
        "pca": f"{__name__}.pca:PCA",
        "first_component": f"{__name__}.baselines:FirstComponent",
        "templates": f"{__name__}.baselines:Templates",
        "som": f"{__name__}.som:SOM",
        "autoencoder": f"{__name__}.autoencoder:Autoencoder",
    }
