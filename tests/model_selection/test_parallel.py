"""Jobs run on as many workers as the user allowed."""

import os

from joblib import parallel_config

from metricframe import MetricLearner
from metricframe.geometry.threads import use_threads
from metricframe.model_selection.parallel import workers


def test_one_job_means_no_worker_process():
    with parallel_config("loky", n_jobs=1), use_threads(2), workers(10) as run:
        found = run(lambda common, n: (common + n, os.getpid()), [(1,), (2,)])
    assert found == [(11, os.getpid()), (12, os.getpid())]


def test_a_clusters_size_is_not_this_machines_thread_count():
    from distributed import Client

    place = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with (
        Client(n_workers=1, threads_per_worker=5, processes=False, **place),
        parallel_config("dask"),
        MetricLearner(n_jobs=2)._use_threads(),
        use_threads() as count,
    ):
        assert count == 2
