"""Restart reports and cluster profiles."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from m3.cluster import cluster_profiles, restart_report

RECTANGLE = [[0, 0], [0, 2], [3, 0], [3, 2]]


def test_solutions_of_a_rectangle_recur_as_often_as_their_starts():
    """Four of the six pairs of corners lead to the good split, and two to the bad one."""
    report = restart_report(RECTANGLE, 2, 600, random_state=0)
    assert report.labels.tolist() == [[0, 0, 1, 1], [0, 1, 0, 1]]
    assert (report.costs.tolist(), report.agreement.tolist()) == ([4, 9], [1, 0.5])
    assert report.counts.sum() == 600 and report.counts[0] == pytest.approx(400, abs=40)
    assert "600 runs gave 2 distinct" in str(report)


def test_only_a_row_between_two_groups_is_unsure():
    report = restart_report([[-11], [-10], [-9], [0], [9], [10], [11]], 2, 200, random_state=0)
    assert np.flatnonzero(report.firmness < 1).tolist() == [3]
    assert report.votes[3].tolist() == pytest.approx([0.5, 0.5], abs=0.2)


def test_the_report_does_not_depend_on_threads(blobs):
    one, two = (restart_report(blobs[0], 5, 20, metric="manhattan", random_state=0, n_jobs=n) for n in (1, 2))
    assert all(np.array_equal(a, b) for a, b in zip(one, two, strict=True))


@pytest.fixture
def table():
    rng, labels = np.random.default_rng(0), np.repeat(["bat", "cat", "cod"], 40)
    columns = {
        "fur": (labels != "cod") * 1.0,
        "lungs": (labels != "cod") * 1.0,
        "gills": (labels == "cod") * 1.0,
        "wings": (labels == "bat") * 1e-6,
        "noise": rng.normal(size=120) * 1e6,
        "stamp": 1.7e12 + 0.1,
    }
    return pd.DataFrame(columns), labels


def test_profiles_name_the_telling_columns_whatever_their_units(table):
    frame, labels = table
    bat, cat, _ = cluster_profiles(frame, labels, n_traits=6)
    assert (bat.cluster, bat.size, bat.nearest, cat.nearest) == ("bat", 40, "cat", "bat")
    assert [trait.name for trait in cat.against_nearest] == ["wings", "noise"]
    for name, mean, other_mean, effect in bat.against_rest:
        column = frame[name]
        assert (mean, other_mean) == pytest.approx((column[:40].mean(), column[40:].mean()))
        assert effect == pytest.approx((mean - other_mean) / column.std(ddof=0))


def test_sparse_rows_give_the_same_profiles(table):
    frame, labels = table
    sparse = cluster_profiles(sp.csr_array(frame.to_numpy()), labels, frame.columns, n_traits=1)
    assert str(sparse[0]) == str(cluster_profiles(frame, labels, n_traits=1)[0])


def test_noise_gets_no_profile_and_a_lone_cluster_no_neighbour():
    (profile,) = cluster_profiles([[2001], [2003], [2010]], [0, 0, -1])
    assert (profile.nearest, profile.against_nearest) == (None, [])
    assert str(profile.against_rest[0]) == "x0 2002 vs 2010"


def test_mismatched_lengths_are_refused():
    with pytest.raises(ValueError, match="3 labels for 4 rows"):
        cluster_profiles(RECTANGLE, [0, 0, 1])
    with pytest.raises(ValueError, match=r"Row 2 .* has no label"):
        cluster_profiles(RECTANGLE, ["a", "a", None, "b"])
    with pytest.raises(ValueError, match="1 names for 2 columns"):
        cluster_profiles(RECTANGLE, [0, 0, 1, 1], ["a"])
