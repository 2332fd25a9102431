"""Runs each contender in a warmed-up process of its own, under a time limit."""

import logging
import multiprocessing
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from experiments.speed.contenders import CONTENDERS, Task

# A run longer than this is not repeated: its timing noise is small beside the ratios.
REPEAT_BELOW, REPEATS = 2.5, 3
WARM_UP_LIMIT = 240


class _StageTimes(logging.Handler):
    def __init__(self):
        super().__init__()
        self.seconds = Counter()

    def emit(self, record):
        self.seconds[record.args[0]] += record.args[1]


def _memory_mb(field):
    status = Path("/proc/self/status")
    lines = status.read_text().splitlines() if status.exists() else []
    return next((int(line.split()[1]) / 1024 for line in lines if line.startswith(field)), np.nan)


def _serve(connection):
    warnings.simplefilter("ignore")
    stages = _StageTimes()
    logging.getLogger("m3.stages").addHandler(stages)
    logging.getLogger("m3.stages").setLevel(logging.DEBUG)
    while True:
        try:
            name, task = connection.recv()
        except EOFError:
            return
        stages.seconds.clear()
        if Path("/proc/self/clear_refs").exists():
            Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before, started = _memory_mb("VmRSS"), time.perf_counter()
        connection.send("started")
        try:
            outcome = CONTENDERS[name](task)
        except Exception as error:
            outcome = {"error": repr(error)}
        timing = {"seconds": time.perf_counter() - started, "extra_mb": _memory_mb("VmHWM") - before}
        connection.send(outcome | timing | {"stages": dict(stages.seconds)})
        del task, outcome


def _miniature(task):
    """A task of the same types, on which a contender loads and compiles what it will need."""
    if task.is_graph:
        ring = sp.diags_array([np.ones(3000 - step) for step in (1, 7)], offsets=[1, 7], format="csr")
        return Task(sp.csr_array(ring + ring.T), 3, True)
    return task._replace(X=task.X[:: max(1, task.X.shape[0] // 6000)], n_clusters=min(task.n_clusters, 10))


class Arena:
    def __init__(self):
        self._workers = {}

    def _run(self, name, task, limit):
        """One run; None if it passed the limit. Variants of a contender share a process."""
        family = name.split()[0]
        if family not in self._workers:
            ours, theirs = multiprocessing.Pipe()
            process = multiprocessing.get_context("spawn").Process(target=_serve, args=(theirs,), daemon=True)
            process.start()
            theirs.close()
            self._workers[family] = process, ours
        process, connection = self._workers[family]
        connection.send((name, task))
        connection.recv()
        if connection.poll(limit):
            return connection.recv()
        process.kill()
        process.join()
        del self._workers[family]
        return None

    def race(self, names, task, limit, counts=lambda outcome: True, rivals=()):
        """Each contender's outcome, with its median time, from runs in alternation with `rivals`.

        A contender is stopped at the limit, or when clearly behind an earlier one whose outcome `counts`.
        """
        runs = {}
        for name in (*rivals, *names):
            self._run(name, _miniature(task), WARM_UP_LIMIT)
            outcome = self._run(name, task, limit) or {"seconds": limit, "error": "stopped"}
            outcome["counts"] = "error" not in outcome and bool(counts(outcome))
            runs[name] = [outcome]
            if outcome["counts"] and name not in rivals:
                limit = min(limit, 1.2 * outcome["seconds"] + 2)
        for _ in range(REPEATS - 1):
            for name, done in runs.items():
                if "error" not in done[0] and (done[0]["seconds"] < REPEAT_BELOW or name in rivals):
                    done.append(self._run(name, task, None))
        return {name: _typical(done) for name, done in runs.items()}


def _typical(runs):
    """The run of median time. Later runs reuse freed memory, so the first one's peak stands."""
    median = sorted(runs, key=lambda run: run["seconds"])[len(runs) // 2]
    return runs[0] | median | {"extra_mb": runs[0].get("extra_mb")}
