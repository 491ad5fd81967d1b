"""Any scikit-learn transformer as a feature map."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from metricframe.kernel import (
    MIXED,
    DataError,
    FeatureData,
    FeatureMap,
    FittedFeatureMap,
    Indices,
    Matrix,
    SettingError,
)
from metricframe.preprocessing.feature_maps.base import select_weighted_rows
from metricframe.preprocessing.feature_maps.encoder import Linear, TableEncoder


@dataclass(frozen=True, eq=False)
class TransformerFeatures(FittedFeatureMap):
    """A fitted clone of the user's transformer, applied to the output of a `TableEncoder`."""

    name = "transformer"
    encoder: TableEncoder
    transformer: Any
    sources: Indices

    def transform(self, X: Matrix) -> Matrix:
        result = self.transformer.transform(_encode_to_copy(self.encoder, X))
        features = np.asarray(result.toarray() if hasattr(result, "toarray") else result, float)
        if not np.isfinite(features).all():
            raise DataError(f"features={type(self.transformer).__name__} returned NaN or infinity.")
        return features

    def to_dict(self) -> dict[str, Any]:
        raise DataError(
            f"A model with features={type(self.transformer).__name__} cannot be saved: that "
            "requires pickle, which model files exclude because loading it runs code. Use a "
            "registered feature map, or save the estimator with joblib."
        )


@dataclass
class Transformer(FeatureMap):
    """The adapter that `features=` wraps around a scikit-learn transformer."""

    fitted_type = TransformerFeatures
    transformer: Any

    def validate(self) -> None:
        if not all(hasattr(self.transformer, name) for name in ("fit", "transform", "get_params")):
            raise SettingError(
                f"features is a {type(self.transformer).__name__}, but a scikit-learn transformer "
                "must have fit, transform and get_params."
            )

    def fit(self, data: FeatureData) -> TransformerFeatures:
        """Fit a clone, with the weights if it accepts them and the seed if it has none."""
        from sklearn.base import clone
        from sklearn.utils.validation import has_fit_parameter

        fitted = clone(self.transformer)
        unseeded = [
            name
            for name, value in fitted.get_params().items()
            if name.split("__")[-1] == "random_state" and value is None
        ]
        fitted.set_params(**dict.fromkeys(unseeded, data.seed))
        X, target, weights = select_weighted_rows(data)
        takes_weights = data.weights is not None and has_fit_parameter(fitted, "sample_weight")
        encoder = Linear().fit(data)
        options = {"sample_weight": weights} if takes_weights else {}
        fitted.fit(_encode_to_copy(encoder, X), target, **options)
        width = fitted.transform(_encode_to_copy(encoder, X[:1])).shape[1]
        return TransformerFeatures(encoder, fitted, np.full(width, MIXED))


def _encode_to_copy(encoder: TableEncoder, X: Matrix) -> Matrix:
    """Encode `X` into an array that a transformer with `copy=False` may overwrite."""
    encoded = encoder.transform(X)
    return encoded.copy() if encoded is X else encoded
