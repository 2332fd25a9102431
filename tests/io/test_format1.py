import json
from pathlib import Path

import numpy as np
import pytest

import m3

FOLDER = Path(__file__).parent / "format1"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())


@pytest.mark.parametrize("name", ANSWERS)
def test_a_file_of_format_1_still_gives_its_answers(name):
    model, table = m3.load(FOLDER / f"{name}.m3"), m3.io.read_table(FOLDER / "new.csv")
    for method, expected in ANSWERS[name].items():
        if method == "predict":
            assert model.predict(table).tolist() == expected
        else:
            np.testing.assert_allclose(getattr(model, method)(table), expected, atol=1e-4)
