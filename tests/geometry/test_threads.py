import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from metricframe import MetricClassifier
from metricframe.geometry import threads
from metricframe.geometry.threads import in_threads, use_threads
from support.labelled import base


def blas_threads():
    ours = [lib for lib in threadpool_info() if lib["user_api"] == "blas"]
    return {lib["num_threads"] for lib in ours if re.search("numpy|scipy", lib["filepath"])}


def test_threads_are_taken_from_blas_and_given_back():
    with threadpool_limits(2):
        before = blas_threads()
        with use_threads() as count:
            assert (count, blas_threads()) == (max(before), {1})
        assert blas_threads() == before


def test_blas_is_restored_by_whichever_thread_exits_last():
    def set_blas_threads(count):  # On a thread that ends, and so does not remain in control.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(threadpool_limits, count, "blas").result()

    original_count = max(blas_threads())
    set_blas_threads(2)
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        contexts = {first: use_threads(), second: use_threads()}
        for pool, context in contexts.items():
            pool.submit(context.__enter__).result()
        counts = []
        for pool, context in contexts.items():
            pool.submit(context.__exit__, None, None, None).result()
            counts.append(blas_threads())
    set_blas_threads(original_count)
    assert counts == [{1}, {2}]


def test_workers_limit_openmp_to_one_thread():
    source = """
import sklearn.cluster, threadpoolctl
from metricframe.geometry.threads import in_threads, use_threads
(openmp, *_) = threadpoolctl.ThreadpoolController().select(user_api="openmp").lib_controllers
with use_threads(2):
    print(openmp.num_threads, *in_threads(lambda _: openmp.num_threads, range(2)))
"""
    environment = os.environ | {"OMP_NUM_THREADS": "3"}
    output = subprocess.check_output([sys.executable, "-c", source], env=environment, text=True)
    assert output.split() == ["3", "1", "1"]


def test_work_inside_a_thread_starts_no_more_threads():
    def inner(_):
        with use_threads():
            return {*in_threads(lambda _: threading.get_ident(), range(4)), threading.get_ident()}

    with use_threads(2):
        assert [len(idents) for idents in in_threads(inner, range(4))] == [1] * 4


def test_a_seed_gives_one_model_whatever_the_threads_and_whoever_else_is_fitting():
    X, y = base(600)
    before = blas_threads()
    with ThreadPoolExecutor(3) as pool:
        fits = list(pool.map(lambda n: MetricClassifier(n_jobs=n).fit(X, y), [1, 2, None]))
    assert all(np.array_equal(fit.components_, fits[0].components_) for fit in fits)
    assert blas_threads() == before


def test_the_users_count_holds_where_no_blas_is_seen(monkeypatch):
    threads._select_blas(is_thread_local=False)  # Cache the real libraries before the patch.
    threads._select_blas(is_thread_local=True)
    monkeypatch.setattr(
        threads, "_find_blas", lambda: ThreadpoolController().select(user_api="none")
    )
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    with use_threads() as count:
        assert count == 7


def test_negative_counts_are_of_this_machines_cores():
    with use_threads(-1) as count:
        assert count == joblib.cpu_count()
