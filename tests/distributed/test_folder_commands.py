import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score, confusion_matrix

import m3
from m3.cli import run
from m3.io import folders

ENDS = [0, 0, 1500, 1501, *range(1700, 4001, 230)]


def save(frame, folder):
    """In uneven files, the first empty, whose numbers do not sort as text."""
    folder.mkdir()
    for number, (start, stop) in enumerate(pairwise(ENDS)):
        frame[start:stop].to_parquet(folder / f"part.{number}.parquet", index=False, row_group_size=400)
    (folder / "_SUCCESS").touch()


@pytest.fixture
def moons(tmp_path, monkeypatch):
    """Sorted by class, with a column that counts the rows; saved in the folder `moons`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(folders, "_PIECE_CELLS", 3000)
    monkeypatch.setattr("m3.cli._folder._SAMPLE_ROWS", 500)
    X, y = make_moons(4000, noise=0.06, shuffle=False, random_state=0)
    kinds = np.array(["upper", "lower"])[y]
    frame = pd.DataFrame({"serial": np.arange(4000), "a": X[:, 0], "b": X[:, 1], "kind": kinds})
    save(frame, tmp_path / "moons")
    return frame


@pytest.fixture
def command(cluster, capsys):
    """The status, and the JSON of a success or the message of a failure."""

    def call(line):
        status = run([*line.split(), "--json", "--scheduler", cluster.scheduler.address])
        out, err = capsys.readouterr()
        return status, err if status else json.loads(out)

    return call


def test_cluster_writes_every_row_in_order(moons, command):
    status, found = command("cluster moons -k 2 --compare kind --set n_landmarks=700 -o out --save moons.m3")
    assert status == 0, found
    written = pd.read_parquet("out")
    pd.testing.assert_frame_equal(written.drop(columns="cluster"), moons)
    assert found["adjusted_rand_index"] == pytest.approx(
        adjusted_rand_score(moons["kind"], written["cluster"])
    )
    assert found["adjusted_rand_index"] > 0.99 and "row ids" in found["columns"]["serial"]
    assert [cluster["size"] for cluster in found["clusters"]] == np.bincount(written["cluster"]).tolist()
    assert np.array_equal(m3.load("moons.m3").predict(moons), written["cluster"])


def test_classify_then_predict(moons, command, tmp_path):
    moons.loc[3999, ["a", "b", "kind"]] = 9, 9, "lone"
    moons.loc[5, "kind"] = None
    save(moons, tmp_path / "train")
    status, found = command("classify train -t kind --set n_landmarks=300 -o out --save moons.m3")
    assert status == 0, found
    written = pd.read_parquet("out").dropna()
    assert found["classes"] == ["lone", "lower", "upper"] and found["accuracy"] > 0.99
    assert found["confusion"] == confusion_matrix(written["kind"], written["prediction"]).tolist()

    moons.to_parquet("by_kind", partition_cols=["kind"], index=False)
    status, found = command("predict moons.m3 by_kind --probabilities -o answers")
    assert status == 0, found
    answers = pd.read_parquet("answers").sort_values("serial")
    assert np.allclose(answers["p(upper)"], m3.load("moons.m3").predict_proba(moons)[:, 2], atol=1e-6)
    assert found["accuracy"] == np.mean((answers["prediction"] == answers["kind"])[answers["kind"].notna()])


def test_random_labels_score_as_chance(moons, command, tmp_path):
    save(moons.assign(kind=np.random.default_rng(0).integers(2, size=4000)), tmp_path / "noise")
    status, found = command("classify noise -t kind --set n_landmarks=500 --set ridge=1e-6 --set width=0.01")
    assert status == 0 and found["accuracy"] == pytest.approx(0.5, abs=0.03)


def test_a_nan_names_its_file_and_leaves_no_output(moons, command, tmp_path):
    m3.save(m3.KMeans(2, random_state=0).fit(moons[["a", "b"]]), "centers.m3")
    moons.loc[1300, "b"] = np.nan
    save(moons, tmp_path / "holed")
    before = set(tmp_path.iterdir())
    for line in ("cluster holed --save holed.m3", "predict centers.m3 holed"):
        status, message = command(f"{line} -o out")
        assert status == 1 and "'b' of holed/part.1.parquet is NaN or empty in row 1,301" in message
        assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cluster moons -k 2 --method ward", "spectral or kmeans"),
        ("cluster moons -o out.csv", "a Parquet folder"),
        ("cluster moons -o moons/out", "part of the input"),
        ("cluster moons --report page.html", "single files"),
        ("cluster empty", "no Parquet file"),
        ("cluster damaged", "cannot be read as Parquet"),
        ("classify moons -t sort", "no column 'sort'"),
    ],
)
def test_what_cannot_be_done_is_refused(moons, command, tmp_path, line, message):
    (tmp_path / "empty").mkdir()
    save(moons, tmp_path / "damaged")
    (tmp_path / "damaged" / "part.3.parquet").write_bytes(b"PAR1 and no more")
    status, said = command(line)
    assert status != 0 and message in said


def test_without_a_scheduler_a_local_cluster_is_started(moons, capsys, monkeypatch):
    monkeypatch.setattr("m3.distributed._cluster.CPU_COUNT", 2)
    assert run(["cluster", "moons", "-k", "3", "--method", "kmeans", "--ignore", "kind", "-o", "out"]) == 0
    assert "3 clusters of 4,000 rows, by kmeans." in capsys.readouterr().out
    expected = m3.KMeans(3, random_state=0).fit(moons[["a", "b"]]).labels_
    assert adjusted_rand_score(expected, pd.read_parquet("out")["cluster"]) > 0.99
