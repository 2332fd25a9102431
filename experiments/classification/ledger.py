"""Results in a CSV file, written as they come, so that a stopped run can resume."""

import pandas as pd


class Ledger:
    """One row of measurements for each key."""

    def __init__(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path = path
        self.rows = pd.read_csv(path).to_dict("records") if path.exists() else []

    def record(self, key, measure, *arguments):
        """The row for `key`, a dict. If it is missing, ``measure(*arguments)`` gives its other fields."""
        for row in self.rows:
            if all(row[field] == value for field, value in key.items()):
                return row
        row = key | measure(*arguments)
        self.rows.append(row)
        draft = self.path.with_suffix(".part")
        self.table().to_csv(draft, index=False)
        draft.replace(self.path)
        print(*(f"{value:.4g}" if isinstance(value, float) else value for value in row.values()), flush=True)
        return row

    def table(self):
        return pd.DataFrame(self.rows)
