"""Quality and time of the text tools beside their peers. The peers come with the ``bench`` extra.

python -m experiments.text --data DIR [--parts methods variants plsa brown scale] [--corpus FILE.jsonl]
"""

import gzip
import json
import multiprocessing
import time
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import tomotopy
from sklearn.cluster import KMeans
from sklearn.decomposition import NMF, TruncatedSVD
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer, TfidfVectorizer
from sklearn.metrics import mutual_info_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from experiments.data import CORPORA, argument_parser, load_corpus
from m3.io.corpus import read_corpus
from m3.text import PLSA, BrownClustering, TermCounter, TextClustering
from m3.text._tokens import content_words

OURS = [
    "auto",
    "plsa",
    "lda",
    "kmeans",
    "spectral",
    "fuzzy",
    "canopy",
    "em",
    "divisive",
    "agglomerative",
    "dbscan",
]
#: Classes, and the count below which words become one token. The peer's time grows with the words squared.
BROWN_CASES = [(100, 1), (100, 5), (1000, 1), (1000, 5)]
english_words = CountVectorizer().build_analyzer()


def timed(work, clock=time.perf_counter):
    started = clock()
    result = work()
    return result, clock() - started


def peer_words(text):
    """Chinese gets words and characters, as in m3: with words alone, both peers do much worse."""
    if any("\u4e00" <= letter <= "\u9fff" for letter in text[:40]):
        return content_words(text)
    return [word for word in english_words(text) if word not in ENGLISH_STOP_WORDS]


def lsa_kmeans(texts, k, seed):
    weights = TfidfVectorizer(analyzer=peer_words, min_df=2, sublinear_tf=True).fit_transform(texts)
    steps = TruncatedSVD(100, random_state=seed), Normalizer(), KMeans(k, n_init=10, random_state=seed)
    return make_pipeline(*steps).fit_predict(weights)


def plain_tomotopy(texts, k, seed):
    model = tomotopy.LDAModel(k=k, min_df=2, seed=seed)
    for text in texts:
        model.add_doc(peer_words(text) or ["-"])
    with warnings.catch_warnings(action="ignore"):  # that threads make it irreproducible
        model.train(500)
    return [document.get_topic_dist().argmax() for document in model.docs]


def ours(method, texts, k, seed):
    return TextClustering(k, method=method, random_state=seed).fit_predict(texts)


PEERS = {"tf-idf + LSA + k-means": lsa_kmeans, "tomotopy": plain_tomotopy}


def compare(collections, methods, n_seeds):
    """Mean NMI and median seconds from raw text, with the true number of classes."""
    for method, run in ({name: partial(ours, name) for name in methods} | PEERS).items():
        texts, _ = next(iter(collections.values()))
        run(texts[:300], 3, 0)  # compile or load the kernels
        for name, (texts, truth) in collections.items():
            runs = [timed(partial(run, texts, len(set(truth)), seed)) for seed in range(n_seeds)]
            score = np.mean([normalized_mutual_info_score(truth, labels) for labels, _ in runs])
            yield {"method": method, "corpus": name, "nmi": score, "seconds": np.median([s for _, s in runs])}


def methods_part(options):
    collections = {name: load_corpus(name, options.data) for name in CORPORA}
    return compare(collections, options.methods, options.seeds)


def variants_of(name, texts, truth):
    """The collection, and harder ones made from it."""
    rng, texts, truth = np.random.default_rng(0), np.array(texts, dtype=object), np.array(truth)
    classes = [rng.permutation(np.flatnonzero(truth == c)) for c in rng.permutation(np.unique(truth))[:5]]
    picks = {
        "whole": np.arange(len(texts)),
        "5 classes": np.concatenate(classes),
        "each class half the last": np.concatenate([rows[: 480 >> at] for at, rows in enumerate(classes)]),
        "100 documents": np.concatenate([rows[:20] for rows in classes]),
    }
    for variant, rows in picks.items():
        rows = rng.permutation(rows)
        yield f"{name}: {variant}", (texts[rows].tolist(), truth[rows])
    rows = rng.permutation(picks["5 classes"])
    yield f"{name}: first 15 words", ([" ".join(text.split()[:15]) for text in texts[rows]], truth[rows])


def variants_part(options):
    """Of the files given as --corpus, or else of the BBC news."""
    sources = {path.stem: read_corpus(path) for path in options.corpus}
    labelled = {name: (c.texts, c.table.frame["label"].tolist()) for name, c in sources.items()}
    collections = {}
    for name, (texts, truth) in (labelled or {"bbc": load_corpus("bbc", options.data)}).items():
        collections.update(variants_of(name, texts, truth))
    return compare(collections, ["auto"], options.seeds)


def plsa_part(options):
    """KL-NMF maximises the same likelihood. PLSA is timed to its own end, and until it passes NMF."""
    for name in CORPORA:
        texts, truth = load_corpus(name, options.data)
        counts, k = TermCounter().fit_transform(texts), len(set(truth))
        nmf = NMF(k, solver="mu", beta_loss="kullback-leibler", init="nndsvda", random_state=0)
        weights, peer_seconds = timed(partial(nmf.fit_transform, counts))
        cells, total = counts.tocoo(), counts.sum(dtype=np.float64)
        fitted = (weights[cells.row] * nmf.components_.T[cells.col]).sum(axis=1, dtype=np.float64)
        target = cells.data @ np.log(fitted / (weights @ nmf.components_.sum(axis=1))[cells.row])
        PLSA(k, max_iter=1).fit(counts)
        model, seconds = timed(partial(PLSA(k, random_state=0).fit, counts))
        passed = np.flatnonzero(model.log_likelihoods_ >= target)
        shortened = PLSA(k, max_iter=int(passed[0]) + 1, random_state=0) if len(passed) else None
        yield {
            "corpus": name,
            "nmf per word": target / total,
            "plsa per word": model.log_likelihoods_[-1] / total,
            "nmf seconds": peer_seconds,
            "plsa seconds": seconds,
            "seconds to pass": timed(partial(shortened.fit, counts))[1] if shortened else np.nan,
        }


def peer_brown(sentences, k):
    from brown_clustering import BigramCorpus, BrownClustering

    # Its default adds 1 to every pair of words, which drowns the counts. Zero would divide by zero.
    return BrownClustering(BigramCorpus(sentences, alpha=1e-9), k).train()


def brown_scores(sentences, tags, classes):
    class_of = {word: c for c, words in enumerate(classes) for word in words} | {None: -1}
    stream = np.array([-1] + [class_of[word] for sentence in sentences for word in [*sentence, None]])
    return {
        "bits": mutual_info_score(stream[:-1], stream[1:]) / np.log(2),
        "purity": contingency_matrix(tags, stream[stream >= 0]).max(axis=0).sum() / len(tags),
    }


def brown_part(options):
    """Processor seconds. The peer runs only with --brown-peer, and its results are kept in --out."""
    with gzip.open(options.data / "text/brown.txt.gz", "rt") as text:
        sentences = [line.lower().split() for line in text]
    tags = gzip.decompress((options.data / "text/brown.upos.txt.gz").read_bytes()).decode().split()
    counts = Counter(word for sentence in sentences for word in sentence)
    BrownClustering(5).fit(sentences[:5])
    for k, least in BROWN_CASES:
        corpus = [[word if counts[word] >= least else "<rare>" for word in s] for s in sentences]
        runs = {}
        for name, sweeps in ("m3", 3), ("m3, window only", 0):
            model, seconds = timed(
                partial(BrownClustering(k, max_iter=sweeps).fit, corpus), time.process_time
            )
            runs[name] = {"seconds": seconds, "classes": model.classes()}
        kept = options.out / f"brown-peer-{k}-{least}.json"
        if options.brown_peer and not kept.exists() and least > 1:  # with every word it takes hours
            peer_brown(sentences[:5], 5)
            classes, seconds = timed(partial(peer_brown, corpus, k), time.process_time)
            kept.write_text(json.dumps({"seconds": seconds, "classes": classes}))
        if kept.exists():
            runs["brown-clustering"] = json.loads(kept.read_text())
        for name, run in runs.items():
            case = {"classes": k, "least count": least, "program": name, "seconds": run["seconds"]}
            yield case | brown_scores(corpus, tags, run["classes"])


def cluster_at_scale(data, n_documents):
    """Distinct documents of 150 words, each made of three passages of one BBC class."""
    texts, truth = load_corpus("bbc", data)
    rng, words = np.random.default_rng(0), [text.split() for text in texts]
    rows_of = {label: np.flatnonzero(truth == label) for label in set(truth)}
    labels = rng.choice(truth, n_documents)

    def passage(row):
        start = rng.integers(len(words[row]) - 50)
        return " ".join(words[row][start : start + 50])

    documents = [" ".join(map(passage, rng.choice(rows_of[label], 3))) for label in labels]
    ours("auto", texts[:300], 3, 0)
    found, seconds = timed(partial(ours, "auto", documents, len(rows_of), 0))
    # Linux only. getrusage would report the parent's peak, if that is higher.
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 2**20
    score = normalized_mutual_info_score(labels, found)
    return {"documents": n_documents, "seconds": seconds, "peak GiB": peak, "nmi": score}


def scale_part(options):
    """Each size in a process of its own, whose peak memory includes the texts."""
    for n_documents in 20_000, 60_000, 200_000:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            yield process.submit(cluster_at_scale, options.data, n_documents).result()


PARTS = {
    "methods": methods_part,
    "variants": variants_part,
    "plsa": plsa_part,
    "brown": brown_part,
    "scale": scale_part,
}


def main():
    parser = argument_parser(__doc__.splitlines()[0])
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=["methods"])
    parser.add_argument("--methods", nargs="+", default=OURS, help="m3's methods, for the part 'methods'")
    parser.add_argument("--seeds", type=int, default=1, help="runs to average")
    parser.add_argument("--corpus", nargs="+", type=Path, default=[], help="files with 'text' and 'label'")
    parser.add_argument("--brown-peer", action="store_true", help="run brown-clustering too (20 minutes)")
    options = parser.parse_args()
    if options.data is None:
        parser.error("the corpora have no download; give their folder as --data")
    options.out.mkdir(parents=True, exist_ok=True)
    for part in options.parts:
        table = pd.DataFrame(PARTS[part](options))
        table.to_csv(options.out / f"text-{part}.csv", index=False)
        if "method" in table:
            table = table.pivot_table(["nmi", "seconds"], "method", "corpus", sort=False)
            table["nmi", "mean"] = table["nmi"].mean(axis=1)
        print((table.T if part == "variants" else table).round(4).to_string(), end="\n\n")


if __name__ == "__main__":
    main()
