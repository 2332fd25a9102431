"""Time spectral clustering beside its peers. Run it with nothing else on the machine."""

import warnings

import pandas as pd

from experiments.data import argument_parser
from experiments.speed.arena import Arena
from experiments.speed.cases import CASES
from experiments.speed.own import PARTS
from experiments.speed.races import run_case
from experiments.speed.summary import summarize


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=[*CASES, *PARTS], help="cases and parts (default: all)")
    parser.add_argument("--limit", type=float, default=60, help="seconds for one run of a peer's stage")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    path, arena = options.out / "speed.csv", Arena()
    warnings.simplefilter("ignore", UserWarning)
    for name in options.only or [*CASES, *PARTS]:
        if name in PARTS:
            for what, seconds, remark in PARTS[name]():
                print(f"{what:48} {seconds:9.4f} s  {remark}", flush=True)
            continue
        records = pd.DataFrame(run_case(arena, name, CASES[name](options.data), options.limit))
        print(records.to_string(index=False, na_rep="", float_format="{:.3f}".format), flush=True)
        if path.exists():
            records = pd.concat([pd.read_csv(path).query("case != @name"), records])
        records.to_csv(path, index=False)
    if path.exists():
        print(summarize(pd.read_csv(path)).to_string(na_rep="", float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
