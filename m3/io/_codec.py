"""A fitted model as JSON and a list of arrays, and back. Only known classes are built, and none is called."""

import dataclasses
import importlib
import inspect
import math
import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator

from m3._core.checks import Array

_OUR_PACKAGES = {"cluster", "extension", "graph", "io", "methods", "spectral", "supervised", "text"}
#: scikit-learn's classes whose fitted state is plain data, by public module.
_SCIKIT_LEARN = {
    "cluster": "AgglomerativeClustering DBSCAN HDBSCAN KMeans",
    "decomposition": "PCA TruncatedSVD",
    "discriminant_analysis": "LinearDiscriminantAnalysis",
    "feature_extraction.text": "TfidfTransformer",
    "impute": "SimpleImputer",
    "linear_model": (
        "LogisticRegression LogisticRegressionCV Perceptron RidgeClassifier RidgeClassifierCV SGDClassifier"
    ),
    "mixture": "GaussianMixture",
    "multiclass": "OneVsRestClassifier",
    "neighbors": "NearestCentroid",
    "pipeline": "Pipeline",
    "preprocessing": (
        "LabelBinarizer LabelEncoder MaxAbsScaler MinMaxScaler Normalizer RobustScaler StandardScaler"
    ),
    "svm": "LinearSVC SVC",
}
_REBUILT_BY_FIT = {"_loss_function_"}  # a compiled object that predicting does not use
_CONTAINERS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_BIT_GENERATORS = {
    name: getattr(np.random, name) for name in ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
}


def _is_record(cls: type) -> bool:
    return issubclass(cls, tuple) and hasattr(cls, "_fields")


@lru_cache
def find_class(name: str) -> type | None:
    """The class that a model file may call `name`: ``m3.PACKAGE.Class`` or ``sklearn.Class``.

    Names leave out the private module, so that files outlive a move of the class within its package.
    """
    home, _, short = name.rpartition(".")
    if home == "sklearn":
        module = next((module for module, names in _SCIKIT_LEARN.items() if short in names.split()), None)
        return module and getattr(importlib.import_module(f"sklearn.{module}"), short)  # type: ignore[return-value]
    if home not in {f"m3.{package}" for package in _OUR_PACKAGES}:
        return None
    importlib.import_module(home)
    for module in [module for module in list(sys.modules) if f"{module}.".startswith(f"{home}.")]:
        cls = vars(sys.modules[module]).get(short)
        if isinstance(cls, type) and cls.__module__ == module:
            is_data = _is_record(cls) or dataclasses.is_dataclass(cls) or issubclass(cls, BaseEstimator)
            return cls if is_data else None
    return None


def _class_name(cls: type, place: str) -> str:
    parts = cls.__module__.split(".")
    name = ".".join([*parts[: 2 if parts[0] == "m3" else 1], cls.__name__])
    if find_class(name) is not cls:
        raise ValueError(
            f"A model file cannot hold {cls.__name__} (at {place}). It holds m3's estimators and "
            "scikit-learn's linear classifiers and scalers; use one of those, or save with joblib."
        )
    return name


class Encoder:
    """Turns values into JSON, and collects their arrays. An array that is met twice is kept once."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self._positions: dict[int, int] = {}

    def encode(self, value: Any, place: str) -> Any:
        """`place` is the path of attributes that leads to `value`, for messages."""
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if kind is float:
            return {"float": repr(value)}
        if isinstance(value, np.ndarray | np.generic):
            return self._array(value, place)
        if kind in _CONTAINERS.values():
            return {kind.__name__: [self.encode(item, place) for item in value]}
        if kind is dict:
            return {"dict": [self.encode(pair, place)["tuple"] for pair in value.items()]}
        if sp.issparse(value):
            matrix = sp.csr_array(value)
            return {"csr": self.encode([matrix.data, matrix.indices, matrix.indptr, matrix.shape], place)}
        if isinstance(value, np.dtype) or (kind is type and issubclass(value, np.number)):
            return {"dtype": np.dtype(value).str}
        if kind is np.random.RandomState:
            return {"random_state": self.encode(value.get_state(), place)}
        if kind is np.random.Generator:
            return {"generator": self.encode(value.bit_generator.state, place)}
        return self._object(value, place)

    def _array(self, value: Any, place: str) -> Any:
        if value.dtype == object:
            return {"objects": self.encode([value.ravel().tolist(), value.shape], place)}
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            return {"scalar": [value.dtype.str, self.encode(value.item(), place)]}
        if id(value) not in self._positions:
            self._positions[id(value)] = len(self.arrays)
            self.arrays.append(value)
        return {"array": self._positions[id(value)]}

    def _object(self, value: Any, place: str) -> Any:
        name = _class_name(type(value), place)
        if _is_record(type(value)):
            state = value._asdict()
        elif dataclasses.is_dataclass(value):
            state = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        else:
            state = {key: item for key, item in vars(value).items() if key not in _REBUILT_BY_FIT}
        return {"object": [name, {key: self.encode(item, f"{place}.{key}") for key, item in state.items()}]}


def decode(node: Any, read_array: Callable[[int], Array]) -> Any:
    """The value that `Encoder.encode` turned into `node`."""
    if not isinstance(node, dict):
        return node
    ((tag, body),) = node.items()
    if tag == "array":
        return read_array(body)
    if tag in _CONTAINERS:
        return _CONTAINERS[tag](decode(item, read_array) for item in body)
    if tag == "dict":
        return {decode(key, read_array): decode(item, read_array) for key, item in body}
    if tag == "scalar":
        return np.array(decode(body[1], read_array), dtype=body[0])[()]
    if tag == "object":
        return _build(body[0], {key: decode(item, read_array) for key, item in body[1].items()})
    return _LEAVES[tag](decode(body, read_array))


def _build(name: str, state: dict[str, Any]) -> Any:
    cls: Any = find_class(name)
    if cls is None:
        raise ValueError(f"it names {name!r}, which is not among the classes that a model may hold")
    if _is_record(cls):
        return cls(**state)
    if issubclass(cls, BaseEstimator):  # a parameter that is newer than the file gets its default
        parameters = inspect.signature(cls).parameters.values()
        state = {p.name: p.default for p in parameters if p.default is not p.empty} | state
    built = object.__new__(cls)
    for key, value in state.items():
        if key.startswith("__"):
            raise ValueError(f"it sets the attribute {key!r}")
        object.__setattr__(built, key, value)
    return built


def _csr(parts: list[Any]) -> sp.csr_array:
    matrix = sp.csr_array(tuple(parts[:3]), shape=parts[3])
    matrix.check_format(full_check=True)
    return matrix


def _random_state(state: tuple[Any, ...]) -> np.random.RandomState:
    source = np.random.RandomState()
    source.set_state(state)
    return source


def _generator(state: dict[str, Any]) -> np.random.Generator:
    bits = _BIT_GENERATORS[state["bit_generator"]]()
    bits.state = state
    return np.random.Generator(bits)


_LEAVES: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "dtype": np.dtype,
    "csr": _csr,
    "objects": lambda parts: np.fromiter(parts[0], dtype=object).reshape(parts[1]),
    "random_state": _random_state,
    "generator": _generator,
}
