"""The combinations of scaling, weighting and kernel that are worth trying, and the user's say in them."""

from dataclasses import dataclass
from typing import NamedTuple

import scipy.sparse as sp

from m3._core.checks import Rows, check_number, choose
from m3.extension._kernel.gaps import KERNELS
from m3.extension._kernel.scaling import SCALINGS
from m3.extension._kernel.smoothing import Smoothing
from m3.extension._kernel.view import MOST_FEATURES
from m3.extension._kernel.weighting import PRINCIPAL_AXES, WEIGHTINGS


class Recipe(NamedTuple):
    scaling: str
    weighting: str
    kernel: str


_TABLE_RECIPES = [
    Recipe("rank", "selection", "laplacian"),
    Recipe("standard", "directions", "rbf"),
    Recipe("standard", "whitened", "exponential"),
    Recipe("standard", "columns", "exponential"),
    Recipe("rank", "columns", "laplacian"),
    Recipe("standard", "none", "rbf"),
    Recipe("standard", "none", "exponential"),
    Recipe("none", "none", "rbf"),
]
# For many rows of many columns, such as images. The features will be rotated, which rules out Manhattan gaps.
_WIDE_RECIPES = [
    Recipe("standard", "selection", "exponential"),
    Recipe("standard", "none", "rbf"),
    Recipe("root", "none", "rbf"),
    Recipe("none", "none", "rbf"),
]
# Added where the principal axes are a real reduction.
_DENOISING_RECIPES = [Recipe("none", "principal", "rbf"), Recipe("root", "principal", "rbf")]
_SPARSE_RECIPES = [
    Recipe("none", "none", "rbf"),
    Recipe("root", "none", "rbf"),
    Recipe("none", "none", "exponential"),
    # For one-hot columns beside measurements. Standard scores would blow up the rare columns.
    Recipe("range", "none", "rbf"),
]
# With fewer rows, even a wide table can afford the recipes for tables.
_WIDE_ROWS = 800
_SPARSE_OPTIONS = {
    "scaling": ["none", "standard", "range", "root"],
    "weighting": ["none", "principal"],
    "kernel": ["rbf", "exponential"],
}


@dataclass
class Choices:
    """What the user has fixed. The rest is "auto" or None, and gets tuned."""

    scaling: str = "auto"
    weighting: str = "auto"
    kernel: str = "auto"
    width: float | None = None
    ridge: float | None = None

    def __post_init__(self) -> None:
        choose("scaling", self.scaling, dict.fromkeys(["auto", *SCALINGS]))
        choose("weighting", self.weighting, dict.fromkeys(["auto", *WEIGHTINGS]))
        choose("kernel", self.kernel, dict.fromkeys(["auto", *KERNELS]))
        for name in Smoothing._fields:
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), 1e-12, 1e12)

    def recipes(self, rows: Rows) -> list[Recipe]:
        fixed = {name: getattr(self, name) for name in Recipe._fields if getattr(self, name) != "auto"}
        n_rows, n_columns = rows.shape
        if sp.issparse(rows):
            _refuse_dense_options(fixed)
            usual = _SPARSE_RECIPES
        else:
            usual = _WIDE_RECIPES if n_columns > MOST_FEATURES and n_rows > _WIDE_ROWS else _TABLE_RECIPES
            usual = usual + _DENOISING_RECIPES if n_columns >= 2 * PRINCIPAL_AXES else usual
        return list(dict.fromkeys(recipe._replace(**fixed) for recipe in usual))


def _refuse_dense_options(fixed: dict[str, str]) -> None:
    for name, value in fixed.items():
        if value not in _SPARSE_OPTIONS[name]:
            raise ValueError(
                f"{name}={value!r} needs dense rows, and this sparse input is too large to make dense. "
                f"Choose one of: {', '.join(map(repr, _SPARSE_OPTIONS[name]))}."
            )
