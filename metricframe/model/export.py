"""Output for other programs: float32 embeddings, or the affine map that produces them."""

import numpy as np
from numpy.lib import format as npy

from metricframe.files.atomic import PathLike, writing
from metricframe.files.dataset import Dataset
from metricframe.geometry.threads import chunks
from metricframe.kernel import DataError, Matrix, SettingError
from metricframe.model.embedding import BLOCK_SIZE
from metricframe.model.fitted import FittedModel
from metricframe.preprocessing.feature_maps import TableEncoder


def embed_dataset(
    model: FittedModel, data: Dataset, dtype: type, rows: slice = slice(None)
) -> Matrix:
    """Embed the rows of a file, and name the first one whose embedding is not finite."""
    with np.errstate(all="ignore"):
        embedding = model.embedding_map.embed(data.X[rows], dtype)
    for index in np.flatnonzero(~np.isfinite(embedding).all(axis=1))[:1]:
        row = data.rows[rows][index]
        raise DataError(f"{data.source}, row {row}: a value is NaN, infinite or too large.")
    return embedding


def write_embedding(path: PathLike, model: FittedModel, data: Dataset) -> None:
    """Write a contiguous float32 .npy file a block at a time, in constant memory."""
    shape = (len(data.rows), model.embedding_map.width)
    with writing(path) as file:
        npy.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
        for rows in chunks(len(data.rows), BLOCK_SIZE // data.X.shape[1] + 1):
            embedding = embed_dataset(model, data, np.float32, rows)
            file.write(embedding.astype("<f4", copy=False).tobytes())


def export_affine_map(model: FittedModel) -> dict[str, np.ndarray]:
    """Return the arrays of `z = (x - mean) @ components.T = x @ components.T + bias`."""
    embedding_map, schema = model.embedding_map, model.columns.schema
    encoder = embedding_map.feature_map
    if not (encoder is None or isinstance(encoder, TableEncoder)):
        raise SettingError(
            f"This model applies {model.summary.features} features before its metric, so it is not "
            'an affine map. Fit it again with --features linear, or features="linear" in Python.'
        )
    if schema is not None and schema.has_fitted_encoders:
        raise SettingError(
            "This model encodes text, vectors or many categories before its metric, so it is not "
            "an affine map of the columns. Use `transform` for the embeddings."
        )
    arrays = {"mean": embedding_map.mean, "components": embedding_map.components}
    arrays["bias"] = -embedding_map.components @ embedding_map.mean
    if embedding_map.normalize:
        arrays["normalize"] = np.array(True)
    if encoder is not None and schema is not None:
        categories = [schema.categories[source] for source in schema.sources]
        arrays["columns"] = np.array(encoder.feature_names(schema.matrix_names, categories))
        arrays["fill"] = encoder.fills
    elif model.columns.names is not None:
        arrays["columns"] = np.array(model.columns.names)
    return arrays
