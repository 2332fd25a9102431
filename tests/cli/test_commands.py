import io
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score

import m3
from m3.cli.cluster import METHOD_NAMES
from m3.methods import METHODS


def test_classify_reports_the_estimators_own_accuracy(command):
    result = command("classify --dataset wine --json").json
    X, y = load_wine(return_X_y=True)
    assert result["accuracy"] == pytest.approx(m3.M3Classifier(random_state=0).fit(X, y).loo_score_)
    assert np.sum(result["confusion"], axis=1).tolist() == [59, 71, 48]
    assert f"Leave-one-out accuracy: {result['accuracy']:.1%}" in command("classify --dataset wine").out


def test_classify_save_and_predict_give_the_predictions_of_python(command, benchmark_data):
    frame = pd.read_csv(benchmark_data / "classification" / "vehicle.csv.gz")
    training, new = frame[::2], frame[1::2]
    training.to_csv("training.csv.gz", index=False)
    new[new.columns[::-1]].to_csv("new.csv", index=False)
    model = m3.M3Classifier(random_state=0).fit(training.drop(columns="class"), training["class"])
    expected = model.predict(new.drop(columns="class"))

    held_out = command("classify training.csv.gz --test new.csv --save model.m3 --json").json
    assert held_out["accuracy"] == pytest.approx(np.mean(expected == new["class"]))
    assert command("predict model.m3 new.csv --json").json["prediction"] == expected.tolist()
    assert m3.load("model.m3").predict(new).tolist() == expected.tolist()
    m3.save(model, "bare.m3")
    assert command("predict bare.m3 new.csv --json").json["prediction"] == expected.tolist()


@pytest.mark.parametrize("classifier", ["logistic", "ridge", "svm", "lda"])
def test_each_classifier_can_be_saved_and_applied(command, fruit, classifier):
    assert command("classify fruit.csv -t kind --save m.m3 --classifier", classifier).status == 0
    printed = pd.read_csv(io.StringIO(command("predict m.m3 fruit.csv --probabilities").out))
    pd.testing.assert_frame_equal(printed[fruit.columns], fruit)
    assert printed["prediction"].tolist() == fruit["kind"].tolist()
    assert printed["p(cherry)"].round().tolist() == (fruit["kind"] == "cherry").tolist()


def test_rows_without_a_label_are_no_class_and_get_one(command, fruit):
    fruit.assign(kind=fruit["kind"].where(fruit.index % 2 == 0)).to_csv("some.csv", index=False)
    result = command("classify some.csv -t kind -o out.csv --json").json
    assert (result["classes"], result["n_unlabelled"]) == (["apple", "banana", "cherry"], 30)
    assert pd.read_csv("out.csv")["prediction"].tolist() == fruit["kind"].tolist()


def test_a_class_that_only_the_test_table_has_counts_as_wrong(command, fruit):
    fruit.replace({"cherry": "plum", "apple": "APPLE"}).to_csv("test.csv", index=False)
    result = command("classify fruit.csv -t kind --test test.csv --json").json
    assert result["classes"] == ["apple", "banana", "cherry", "plum"]
    assert result["confusion"] == [[20, 0, 0, 0], [0, 20, 0, 0], [0, 0, 0, 0], [0, 0, 20, 0]]


def test_every_method_is_offered():
    assert sorted(METHOD_NAMES) == sorted(METHODS)


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_each_method_clusters_saves_and_predicts(command, fruit, method):
    result = command("cluster fruit.csv -k 3 --compare kind --save m.m3 --json --method", method).json
    assert result["adjusted_rand_index"] == adjusted_rand_score(fruit["kind"], result["labels"]) > 0.8
    assert command("predict m.m3 fruit.csv --json").json["cluster"] == result["labels"]


def test_cluster_lists_members_and_traits_in_the_tables_units(command, fruit):
    outcome = command("cluster fruit.csv -k 3 --ignore kind")
    assert "fruit 40, fruit 41, fruit 42" in outcome.out
    assert "grams 120 vs 150" in outcome.out
    assert "3 categories: 'colour'." in outcome.err


def test_an_unrelated_category_does_not_slice_the_clusters(command):
    rng, kind = np.random.default_rng(0), np.arange(600) % 3
    people = {
        "age": rng.normal(np.array([25, 45, 65])[kind], 4).round(),
        "income": rng.lognormal(np.array([10, 11.3, 10.6])[kind], 0.2).round(),
        "region": rng.choice(["north", "south", "east", "west"], 600),
        "year": rng.integers(2020, 2024, 600),
    }
    pd.DataFrame(people).to_csv("people.csv", index=False)
    assert "almost no weight" in command("cluster people.csv -k 3 -o out.csv --save people.m3").err
    found = pd.read_csv("out.csv")["cluster"]
    assert adjusted_rand_score(kind, found) > 0.95
    assert (m3.load("people.m3").predict(pd.DataFrame(people)) == found).all()
    in_full = command("cluster people.csv -k 3 --scale")
    assert "almost no weight" not in in_full.err
    assert "e-1" not in in_full.out


def test_the_zoo(command, benchmark_data):
    line = "cluster -k 7 --method kmeans --metric manhattan --ignore class"
    groups = command(line, benchmark_data / "zoo.csv").out.split("\nCluster ")[1:]
    birds = next(group for group in groups if "sparrow" in group)
    assert len(groups) == 7 and "penguin" in birds and "feathers 1 vs 0" in birds


def test_a_column_of_the_same_name_is_kept(command, fruit):
    fruit.rename(columns={"kind": "cluster"}).to_csv("in.csv", index=False)
    command("cluster in.csv -k 3 --method kmeans -o out.xlsx")
    written = pd.read_excel("out.xlsx", engine="openpyxl")
    assert written["cluster"].tolist() == fruit["kind"].tolist()
    assert adjusted_rand_score(written["cluster"], written["cluster (2)"]) == 1


@pytest.mark.parametrize(
    ("name", "write"), [("g.edges", nx.write_weighted_edgelist), ("g.graphml", nx.write_graphml)]
)
def test_a_graph(command, name, write):
    write(nx.relabel_nodes(nx.barbell_graph(6, 0), dict(enumerate("abcdefuvwxyz"))), name)
    assert "a, b, c, d, e, f\n" in command("cluster -k 2 --cut ratio -o out.csv", name).out
    assert adjusted_rand_score(pd.read_csv("out.csv")["cluster"], [0] * 6 + [1] * 6) == 1
    first = np.array(command("embed --json", name).json["embedding"])[:, 0]
    assert adjusted_rand_score(first > 0, [0] * 6 + [1] * 6) == 1


def test_embed_gives_the_coordinates_of_python(command):
    printed = pd.read_csv(io.StringIO(command("embed --dataset wine -n 3 --save m.m3 -o -").out))
    model = m3.SpectralEmbedding(3, random_state=0).fit(load_wine().data)
    np.testing.assert_allclose(printed[["z1", "z2", "z3"]], model.embedding_, atol=1e-6)
    predicted = command("predict m.m3 --dataset wine --json").json
    np.testing.assert_allclose(predicted["z3"], model.transform(load_wine().data)[:, 2], atol=1e-6)


def test_predict_points_a_text_model_to_its_command(command):
    m3.save(m3.text.TextClustering(2).fit(["rain wind", "wind rain", "goal cup", "cup goal"]), "m.m3")
    assert "`m3 text CORPUS --model m.m3`" in command("predict m.m3 .").err


def test_set_reaches_the_estimator(command, fruit):
    command(
        "cluster fruit.csv -k 3 --method kmeans --metric manhattan --save m.m3 "
        "--set n_init=2 --set center=median"
    )
    estimator = m3.load(Path("m.m3")).estimator
    assert (estimator.n_init, estimator.center) == (2, "median")
