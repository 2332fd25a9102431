"""The public benchmark sets, from a folder (``--data``) or else from their public homes.

The folder holds ``classification/NAME.csv.gz`` or ``.npz``, ``shapes/NAME.csv.gz``, ``zoo.csv``,
``graphs/NAME.edges.gz`` and ``.labels``, and ``text/NAME.jsonl.gz``. Tables have a header and end
in a column ``class``. Many sets are sorted by class.
"""

import argparse
import gzip
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.datasets import fetch_file, fetch_openml

TABLES = """
    australian balance breast_w bupa dermatology dna ecoli glass haberman heart ionosphere iris letter
    optdigits page_blocks pendigits ringnorm satimage segment shuttle sonar spambase thyroid vehicle vowel
    waveform wdbc wine yeast
""".split()  # noqa: SIM905
IMAGES = ["coil20", "usps", "mnist", "fashion_mnist"]
SHAPES = """
    fcps_atom fcps_chainlink fcps_hepta fcps_lsun fcps_tetra fcps_twodiamonds graves_dense
    graves_fuzzyx graves_parabolic graves_ring graves_ring_outliers graves_zigzag
    graves_zigzag_outliers other_chameleon_t4_8k other_chameleon_t7_10k other_iris other_iris5 sipu_a1
    sipu_a2 sipu_aggregation sipu_birch1 sipu_compound sipu_d31 sipu_jain sipu_pathbased sipu_s1
    sipu_s2 sipu_s4 sipu_spiral uci_ecoli uci_ionosphere uci_sonar uci_wdbc uci_wine wut_circles
    wut_cross wut_isolation wut_labirynth wut_mk2 wut_mk3 wut_olympic wut_smile wut_trajectories
    wut_trapped_lovers wut_windows wut_x1 wut_x3 wut_z1 wut_z3 zelnik1 zelnik2 zelnik3 zelnik4 zelnik5
    zelnik6
""".split()  # noqa: SIM905
LABELLED_GRAPHS = ["karate", "football", "polblogs", "email_eu_core", "cora"]
MESHES = ["add20", "data", "3elt", "whitaker3", "4elt"]
CORPORA = ["bbc", "reuters_r8", "thucnews_titles"]

#: In these sets the first so many rows are the customary training rows.
STANDARD_TRAIN = {
    "letter": 16_000, "usps": 7_291, "satimage": 4_435, "shuttle": 43_500, "vowel": 528,
    "mnist": 60_000, "fashion_mnist": 60_000,
}  # fmt: skip

# OpenML's copies may differ from the folder's in the order of rows and the coding of categories.
_OPENML_IDS = {
    "australian": 40981, "balance": 11, "breast_w": 15, "dermatology": 35, "dna": 40670, "ecoli": 39,
    "fashion_mnist": 40996, "glass": 41, "haberman": 43, "heart": 53, "ionosphere": 59, "iris": 61,
    "letter": 6, "mnist": 554, "optdigits": 28, "page_blocks": 30, "pendigits": 32, "ringnorm": 1496,
    "satimage": 182, "segment": 36, "shuttle": 40685, "sonar": 40, "spambase": 44, "thyroid": 40682,
    "usps": 41082, "vehicle": 54, "vowel": 307, "waveform": 60, "wdbc": 1510, "wine": 187, "yeast": 181,
    "zoo": 62,
}  # fmt: skip
_SHAPE_SUITE = "https://raw.githubusercontent.com/gagolews/clustering-data-v1/v1.1.0"
_DEBIAN_FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")


class MissingData(FileNotFoundError):
    """A set is not in the folder, or cannot be downloaded."""


def argument_parser(description):
    """A parser with the ``--data`` and ``--out`` options that every experiment takes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, help="folder of benchmark sets (default: download them)")
    parser.add_argument("--out", type=Path, default=Path("results"), help="folder for results")
    return parser


def load_table(name, data=None):
    """``X, y`` of one of TABLES (float64) or IMAGES (float32, the pixels as published), or of "zoo"."""
    if name == "fashion_mnist" and _DEBIAN_FASHION_MNIST.is_dir():
        return _debian_fashion_mnist()
    if data is None or name == "fashion_mnist":
        return _download_table(name)
    if name in IMAGES:
        with np.load(_find(data, f"classification/{name}.npz")) as arrays:
            return arrays["X"].astype(np.float32), arrays["y"].astype(np.int64)
    if name == "zoo":
        return _split_class(pd.read_csv(_find(data, "zoo.csv"), index_col=0))
    return _split_class(pd.read_csv(_find(data, f"classification/{name}.csv.gz")))


def load_shape(name, data=None):
    """``X, y`` of one of SHAPES. Class 0 is noise, to be left out of scores and of the cluster count."""
    if data is not None or name.startswith("zelnik"):
        return _split_class(pd.read_csv(_find(data, f"shapes/{name}.csv.gz")))
    stem = f"{_SHAPE_SUITE}/{name.replace('_', '/', 1)}"
    return np.loadtxt(fetch_file(f"{stem}.data.gz")), np.loadtxt(fetch_file(f"{stem}.labels0.gz"), int)


def load_graph(name, data=None):
    """The symmetric 0/1 `csr_array` of one of LABELLED_GRAPHS or MESHES, and its labels or None."""
    if data is None and name == "karate":
        club = nx.karate_club_graph()
        sides = np.array([side for _, side in club.nodes(data="club")])
        return nx.to_scipy_sparse_array(club, weight=None, dtype=float), sides
    edges = np.loadtxt(_find(data, f"graphs/{name}.edges.gz"), np.int32)
    labels = None
    if name not in MESHES:
        labels = np.array(_find(data, f"graphs/{name}.labels").read_text(encoding="utf-8").splitlines())
    n_nodes = edges.max() + 1 if labels is None else len(labels)
    one_way = sp.csr_array((np.ones(len(edges)), edges.T), shape=(n_nodes, n_nodes))
    return (one_way + one_way.T).sign(), labels


def load_corpus(name, data=None):
    """The list of texts of one of CORPORA, and their labels."""
    records = pd.read_json(_find(data, f"text/{name}.jsonl.gz"), lines=True, dtype=False)
    return records["text"].tolist(), np.array(records["label"].tolist())


def _find(data, relative):
    if data is None:
        raise MissingData(f"No download is known for {relative}. Put it in a folder and pass --data FOLDER.")
    path = Path(data) / relative
    if not path.is_file():
        raise MissingData(f"{path} is missing. Check the set's name and the folder given as --data.")
    return path


def _split_class(table):
    return np.array(table.drop(columns="class"), np.float64, order="C"), np.array(table["class"].tolist())


def _download_table(name):
    if name not in _OPENML_IDS:
        raise MissingData(f"No download is known for {name}. Put it in a folder and pass --data FOLDER.")
    X, y = fetch_openml(data_id=_OPENML_IDS[name], return_X_y=True, as_frame=True)
    if name == "vowel":
        X = X.select_dtypes("number")  # without the speaker's name and sex
    X = X.apply(lambda column: _as_numbers(column) if column.dtype == "category" else column).dropna()
    return np.array(X, np.float32 if name in IMAGES else np.float64, order="C"), np.array(y[X.index].tolist())


def _as_numbers(column):
    """Categories that are written as numbers keep their values; others are numbered in order."""
    numeric = pd.to_numeric(column.cat.categories, errors="coerce").notna().all()
    return column.astype(float) if numeric else column.cat.codes


def _debian_fashion_mnist():
    def read(kind, header_bytes):
        files = [_DEBIAN_FASHION_MNIST / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k")]
        return np.concatenate(
            [
                np.frombuffer(gzip.decompress(file.read_bytes()), np.uint8, offset=header_bytes)
                for file in files
            ]
        )

    return read("images-idx3", 16).reshape(-1, 784).astype(np.float32), read("labels-idx1", 8).astype(
        np.int64
    )
