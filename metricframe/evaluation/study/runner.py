"""Running a study: its runs are distributed among workers, and each is saved as it finishes."""

import json
import sys
from dataclasses import replace
from importlib.metadata import entry_points
from itertools import product
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import polars as pl
from scipy.sparse import issparse
from tqdm import tqdm

from metricframe.evaluation.samples import Samples
from metricframe.evaluation.study.config import Study, read_study
from metricframe.evaluation.study.results import Comparison
from metricframe.evaluation.study.run import Run, execute_run
from metricframe.files.atomic import PathLike, check_output, write_text
from metricframe.files.dataset import read_dataset
from metricframe.files.inputs import check_fits
from metricframe.kernel import Matrix
from metricframe.model_selection.parallel import configured_workers, gather, scatter
from metricframe.tasks.base import Columns
from metricframe.tasks.targets import encode_labels


def compare(
    path: PathLike,
    out: PathLike | None = None,
    *,
    data: PathLike | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Comparison:
    """Run a study, or what is left of it, and write its results.

    Args:
        path: The study's TOML file.
        out: The output directory; by default NAME-results, in the current directory.
        data: The directory that holds the study's table; by default, the study's own.
        n_jobs: Worker processes; by default one a core. Under a Dask back end, the cluster's.
        verbose: Show progress and notices on standard error.
    """
    study = read_study(path)
    source = Path(data or Path(path).parent) / study.data
    samples = _read_samples(source, study, verbose)
    directory = Path(out or f"{Path(path).stem}-results")
    (directory / "finished").mkdir(parents=True, exist_ok=True)
    for name in "summary.csv", "runs.csv", "scores.png", "roc.png", "finished/run.json":
        check_output(directory / name, [source])

    # A run's file is named by a hash of all its inputs, so a stale one is never read.
    versions = {(p.value, p.dist and p.dist.version) for p in entry_points(group="metricframe")}
    context = joblib.hash([replace(samples, frame=None), sorted(versions)])
    runs = {
        directory / "finished" / f"{joblib.hash(context + repr(run))}.json": run
        for run in _list_runs(study)
    }
    pending = {file: run for file, run in runs.items() if not file.exists()}
    finished_count = len(runs) - len(pending)
    with tqdm(
        total=len(runs), initial=finished_count, unit=" runs", leave=False, disable=not verbose
    ) as bar:
        for file, result in _execute_runs(samples, pending, n_jobs) if pending else ():
            write_text(file, json.dumps(result))
            bar.update()

    results = [
        {"method": run.method, "level": run.level, "repeat": run.repeat}
        | json.loads(file.read_bytes())
        for file, run in runs.items()
    ]
    comparison = Comparison(study, results, directory)
    comparison.save()
    return comparison


def _list_runs(study: Study) -> list[Run]:
    grid = product(range(study.repeats), study.levels, study.method_settings.items())
    return [
        Run(study.protocol, method, settings, float(level), repeat)
        for repeat, level, (method, settings) in grid
    ]


def _read_samples(source: Path, study: Study, verbose: bool) -> Samples:
    roles = {name: getattr(study, name) for name in ("groups", "categorical", "spellings")}
    table = read_dataset(source, study.target, study.id, study.drop, **roles)
    for notice in table.notices if verbose else ():
        print(notice, file=sys.stderr)
    X, frame, columns = table.features, None, None
    if isinstance(X, pl.DataFrame):
        frame = X
        X, columns = _encode_frame(frame)
    elif issparse(X):  # Noise is added to every value.
        check_fits(source, 8 * X.shape[0] * X.shape[1], "A study needs it dense.")
        X = X.toarray()
    y = encode_labels(table.y, len(X))[1]
    return Samples("labels", X, y, groups=table.groups, frame=frame, columns=columns)


def _encode_frame(frame: pl.DataFrame) -> tuple[Matrix, Columns]:
    """Encode with no fitted statistic: strings become codes, and dates microseconds."""
    blocks, is_categorical, is_date = [], [], []
    for column in frame:
        if is_string := column.dtype in (pl.String, pl.Categorical):
            column = column.cast(pl.String).rank("dense") - 1
        blocks.append(np.asarray(column.to_physical().to_numpy(), float).reshape(len(frame), -1))
        is_categorical += [is_string] * blocks[-1].shape[1]
        is_date += [column.dtype == pl.Datetime] * blocks[-1].shape[1]
    return np.hstack(blocks), Columns(np.array(is_categorical), is_date=np.array(is_date))


def _execute_runs(samples: Samples, runs: dict[Path, Run], n_jobs: int | None) -> Any:
    """Yield each run's file and result, as they finish. Workers need no access to the directory."""
    data = scatter(samples)
    n_jobs = n_jobs or configured_workers() or -1
    parallel = joblib.Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
    return parallel(
        joblib.delayed(_execute_tagged_run)(file, data, run) for file, run in runs.items()
    )


def _execute_tagged_run(file: Path, data: Samples, run: Run) -> tuple[Path, dict[str, Any]]:
    return file, execute_run(gather(data), run)
