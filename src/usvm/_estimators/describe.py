"""A fitted model's settings as plain values, for people and for JSON."""

from typing import Any

from usvm._kernels.kernel import parameters_of
from usvm._model.model import Model


def describe_params(model: Model, universum: str | None) -> dict[str, Any]:
    """Those of the classifier, which was trained with the Universum of this name. None does not apply."""
    assert model.expansion is not None
    svc, kernel = model.classifier, model.expansion.kernel
    name = kernel.kind if isinstance(kernel.kind, str) else getattr(kernel.kind, "__name__", "callable")
    return {
        "kernel": name,
        "C": float(svc.C),
        **{parameter: getattr(kernel, parameter) for parameter in parameters_of(name)},
        "C_universum": float(svc.C_universum) if universum else 0.0,
        "epsilon": float(svc.epsilon) if universum and svc.universum_loss != "squared" else None,
        "loss": svc.loss,
        "universum_loss": svc.universum_loss,
        "universum": universum,
        **({"multi_class": "stacked"} if svc.multi_class == "stacked" else {}),
        **({"n_landmarks": svc.n_landmarks} if svc.n_landmarks else {}),
        **({"C_unlabelled": float(svc.C_unlabelled)} if hasattr(svc, "unlabelled_support_") else {}),
    }
