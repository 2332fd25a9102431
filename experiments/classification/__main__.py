"""Run parts of the benchmark. Results go to one CSV file a part; delete a file to measure it afresh."""

import numpy as np
import pandas as pd

from experiments.classification import ablation, graph_uses, images, scale, standard, synthetic, tables
from experiments.classification.ledger import Ledger
from experiments.data import argument_parser
from m3 import M3Classifier

PARTS = {
    "synthetic": synthetic.compare,
    "noise": synthetic.sweep_noise,
    "linear": synthetic.wrap_linear,
    "ablation": ablation.run,
    "structure": graph_uses.find_structure,
    "unlabeled": graph_uses.use_unlabeled,
    "tables": tables.run,
    "standard": standard.run,
    "images": images.run,
    "switch": scale.cross_the_switch,
    "scale": scale.run,
}


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()!r}; choose from {', '.join(PARTS)}")
    rows = np.random.default_rng(0).normal(size=(4000, 40))
    for count in (100, 4000):  # no timing should include compiling or loading the kernels
        M3Classifier().fit(rows[:count], rows[:count, 0] > 0).predict(rows[:2])
    for name in options.parts or PARTS:
        summaries = PARTS[name](Ledger(options.out / "classification" / f"{name}.csv"), options.data)
        with pd.option_context("display.precision", 3):
            print(f"\n{name}", *(summary.to_string() for summary in summaries), sep="\n\n")


if __name__ == "__main__":
    main()
