"""Model families, one file each. Creating one imports none of the libraries that fit it."""

from pavesearch.errors import InputError
from pavesearch.models.base import Fitted, Fold, Model, Validation
from pavesearch.models.estimator import Estimator
from pavesearch.plugins import Registry, parse_spec

__all__ = ["MODELS", "Estimator", "Fitted", "Fold", "Model", "Validation", "create_model"]

MODELS = Registry(
    "model",
    {
        "svm": "pavesearch.models.svm:Svm",
        "lightgbm": "pavesearch.models.lightgbm:LightGbm",
        "forest": "pavesearch.models.forest:Forest",
        "mlp": "pavesearch.models.mlp:Mlp",
        "mlp-ensemble": "pavesearch.models.mlp_ensemble:MlpEnsemble",
        "kernel-ridge": "pavesearch.models.kernel_ridge:KernelRidge",
        "logistic": "pavesearch.models.logistic:Logistic",
        "ridgelet": "pavesearch.models.ridgelet:Ridgelet",
        "any": "pavesearch.models.family:AnyFamily",
        "cnn": "pavesearch.models.networks.cnn:Cnn",
        "resnet18": "pavesearch.models.networks.pretrained:ResNet18",
        "dinov2": "pavesearch.models.networks.pretrained:DinoV2",
    },
)


def create_model(what: str | Model) -> Model:
    """The model for a spec such as `svm:C=10` or `file.py:Name`. A `Model` is returned as it is."""
    name, settings = parse_spec(what) if isinstance(what, str) else (type(what).__name__, {})
    found = MODELS.load(name) if isinstance(what, str) else what
    if isinstance(found, type) and issubclass(found, Model):
        missing = [part for part in ("name", "defaults", "domains") if not hasattr(found, part)]
        if missing := missing + sorted(found.__abstractmethods__):
            raise InputError(f"{found.__name__} is not a complete model: define {', '.join(missing)}.")
        return found(**settings)
    if isinstance(found, Estimator) and settings:
        return found.fixing(**settings)
    if not isinstance(found, Model):
        raise InputError(
            f"{name} is not a model. Wrap a scikit-learn classifier as Estimator(classifier, space), "
            "or subclass pavesearch.models.Model."
        )
    if settings:
        raise InputError(f"{name} is already set up and takes no settings: name its class instead.")
    return found
