import logging
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

from m3 import SpectralClustering
from m3._core.threads import run_blocks, run_each, threads

X = np.random.default_rng(0).normal(size=(5000, 2)) + np.repeat([[0, 0], [7, 0]], 2500, axis=0)


def fit(_=None):
    return SpectralClustering(2, random_state=0).fit_predict(X)


def blas_threads():
    return [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]


def test_blocks_cover_the_rows_in_order():
    assert run_blocks(lambda start, stop: (start, stop), 10, 4) == [(0, 4), (4, 8), (8, 10)]


def test_an_error_reaches_the_caller_and_blas_is_restored():
    before = blas_threads()
    with pytest.raises(ZeroDivisionError):
        run_each(lambda number: 1 / number, [3, 2, 0, 1])
    assert blas_threads() == before


def test_outer_limits_are_honoured():
    with threadpool_limits(1), threads() as budget:
        assert budget == 1
    with threads(1), threads() as budget:
        assert budget == 1
    with pytest.raises(ValueError, match="n_jobs"), threads(0):
        pass


def test_two_threads_can_fit_at_once():
    before, alone = blas_threads(), fit()
    with ThreadPoolExecutor(2) as pool:
        for labels in pool.map(fit, range(4)):
            assert_array_equal(labels, alone)
    assert blas_threads() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_fit():
    in_parent = fit()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(fit).get(timeout=120), in_parent)


def test_stages_are_shown_and_logged(capsys, caplog):
    with caplog.at_level(logging.DEBUG, "m3.stages"):
        SpectralClustering(2, verbose=True).fit(X)
    assert [record.args[0] for record in caplog.records if record.name == "m3.stages"] == [
        "graph",
        "eigenvectors",
        "labels",
    ]
    printed = capsys.readouterr()
    assert "eigenvectors" in printed.err
    assert not printed.out


def test_importing_loads_nothing_heavy():
    script = "import sys, m3; assert not {'numpy', 'numba', 'sklearn'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_kernels_run_where_no_cache_can_be_written():
    # A function typed at the prompt has no folder at all, which Numba reports as it does a read-only one.
    script = "from m3._core.compile import kernel; assert kernel(lambda x: x + 1)(1) == 2"
    subprocess.run([sys.executable, "-c", script], check=True)
