"""The samples of one repeat: split first, then corrupted. Every method gets the same ones."""

from dataclasses import replace

import numpy as np
import polars as pl

from metricframe.evaluation import noise
from metricframe.evaluation.samples import Samples
from metricframe.evaluation.splits import find_independent_groups, join_duplicates, split_once
from metricframe.evaluation.study.config import Protocol
from metricframe.kernel import DataError, FeatureData, Labels, Matrix, Split
from metricframe.preprocessing.duplicates import find_first_duplicates
from metricframe.preprocessing.feature_maps import Linear
from metricframe.preprocessing.imputation import compute_medians
from metricframe.tasks.convert import draw_pairs


def draw_repeat(
    data: Samples, protocol: Protocol, level: float, repeat: int
) -> tuple[Samples, Samples]:
    """Return the training and test samples of a repeat."""
    seeds = np.random.SeedSequence([protocol.seed, repeat]).generate_state(4).tolist()
    if protocol.max_rows:
        rows = np.random.default_rng(seeds[0]).permutation(len(data.y))[: protocol.max_rows]
        data = data.take(rows)
    train, test = map(data.take, _split_rows(data, protocol, seeds[1]))
    if protocol.is_verification:
        train, test = _draw_pairs(train, seeds[1]), _draw_pairs(test, seeds[1])
    if protocol.noisy_test:
        test = _perturb_features(test, level, seeds[2], train)
    return _add_noise(train, protocol.noise, level, seeds[3]), test


def _split_rows(data: Samples, protocol: Protocol, seed: int) -> Split:
    if protocol.is_verification:
        identities = join_duplicates(data.X, data.y if data.groups is None else data.groups)
        train, test = split_once(0 * data.y, identities, protocol.test_size, seed)
    elif protocol.train_per_class is None:
        train, test = split_once(data.y, find_independent_groups(data), protocol.test_size, seed)
    else:
        order = np.random.default_rng(seed).permutation(len(data.y))
        train = np.concatenate(
            [order[data.y[order] == c][: protocol.train_per_class] for c in np.unique(data.y)]
        )
        duplicates = find_first_duplicates(data.X)
        test = np.flatnonzero(~np.isin(duplicates, duplicates[train]))
    if not len(train) or not len(test):
        raise DataError(f"The split leaves {len(train)} rows to train on and {len(test)} to test.")
    return train, test


def _draw_pairs(samples: Samples, seed: int) -> Samples:
    drawn = draw_pairs(Labels(samples.X, samples.y, seed))
    identities = samples.y if samples.groups is None else samples.groups
    y = drawn.similar.astype(np.intp)
    return replace(samples, kind="pairs", y=y, constraints=drawn.pairs, groups=identities)


def _add_noise(samples: Samples, kind: str, level: float, seed: int) -> Samples:
    if kind == "features":
        return _perturb_features(samples, level, seed, samples)
    if kind == "outliers":
        return _add_outliers(samples, level, seed)
    encoded = Linear().fit(FeatureData(samples.X, samples.categorical_mask)).transform(samples.X)
    return replace(samples, y=noise.corrupt(kind, encoded, samples.y, level, seed)[1])


def _perturb_features(samples: Samples, level: float, seed: int, reference: Samples) -> Samples:
    """Only numeric columns change, and their missing values stay missing."""
    imputed = _impute(_get_numbers(reference))
    return _set_numbers(
        samples, noise.perturb_features(_get_numbers(samples), level, seed, imputed)
    )


def _add_outliers(samples: Samples, level: float, seed: int) -> Samples:
    """An outlier has extreme numbers, the other values of a random row, and its own group."""
    numbers, row_count = _get_numbers(samples), len(samples.y)
    extended, y = noise.add_outliers(_impute(numbers), samples.y, level, seed)
    extended[:row_count] = numbers
    donors = np.random.default_rng(seed).integers(row_count, size=len(y) - row_count)
    groups = samples.groups
    if groups is not None:
        groups = np.r_[groups, groups.max() + 1 + np.arange(len(donors))]
    samples = samples.take(np.r_[np.arange(row_count), donors])
    return replace(_set_numbers(samples, extended), y=y, groups=groups)


def _get_numeric_names(samples: Samples) -> list[str]:
    return [name for name, dtype in samples.frame.schema.items() if dtype.is_numeric()]


def _get_numbers(samples: Samples) -> Matrix:
    if samples.frame is None:
        return samples.X
    if not (names := _get_numeric_names(samples)):
        raise DataError("Feature noise and outliers need a numeric column.")
    return samples.frame.select(names).cast(pl.Float64).to_numpy()


def _set_numbers(samples: Samples, numbers: Matrix) -> Samples:
    if samples.frame is None:
        return replace(samples, X=numbers)
    columns = pl.DataFrame(numbers, _get_numeric_names(samples), orient="row").fill_nan(None)
    return replace(samples, frame=samples.frame.with_columns(columns))


def _impute(X: Matrix) -> Matrix:
    return np.where(np.isnan(X), compute_medians(X), X)
