"""The model file: an .npz archive of arrays, with a JSON document that refers to them."""

import json
from importlib.metadata import version

import numpy as np

import metricframe.model.records  # noqa: F401  (only imported classes can be read)
from metricframe.files.arrays import read_npz
from metricframe.files.atomic import PathLike, writing
from metricframe.kernel import DataError
from metricframe.model.archive.legacy import upgrade_state
from metricframe.model.archive.packing import Arrays, pack, unpack
from metricframe.model.archive.serialization import deserialize, serialize
from metricframe.model.fitted import FittedModel, PredictiveModel

FORMAT = 3
MAX_EXPANSION = 200
"""Models are written uncompressed, but a user may have compressed one since."""


def write_model(path: PathLike, model: FittedModel) -> None:
    """Write a model file atomically."""
    if isinstance(model, PredictiveModel):
        model.reference_set.prepare_index()  # So that no process that loads it has to.
        model.predictor.prepare(model.reference_set)
    arrays: Arrays = {}
    metadata = {
        "format": FORMAT,
        "written_by": f"metricframe {version('metricframe')}",
        "estimator": model.kind,
        "fitted": {  # For programs that read the file with NumPy alone.
            "features_": model.summary.features,
            "n_features_in_": model.columns.count,
            "normalize_": model.embedding_map.normalize,
        },
        "model": pack(serialize(model), "model", arrays),
    }
    arrays["metadata"] = np.array(json.dumps(metadata, allow_nan=False))
    with writing(path) as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]


def read_model(path: PathLike) -> FittedModel:
    """Read and validate a model file. It runs no code from the file."""
    arrays = read_npz(path, MAX_EXPANSION)
    if "metadata" not in arrays:
        raise DataError(f"{path} is not a metricframe model: it has no metadata.")
    try:
        metadata = json.loads(arrays["metadata"].item())
        if (file_format := metadata["format"]) == FORMAT:
            return deserialize(unpack(metadata["model"], arrays), FittedModel)
        if file_format in (1, 2):
            return deserialize(upgrade_state(unpack(metadata, arrays)), FittedModel)
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise DataError(f"{path} is a damaged model: {cause}.") from error
    is_newer = isinstance(file_format, int) and file_format > FORMAT
    raise DataError(
        f"{path} has model format {file_format!r}, and this version reads 1 to {FORMAT}."
        + (" It is newer: upgrade metricframe." if is_newer else "")
    )
