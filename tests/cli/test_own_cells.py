"""`predict` passes the table's own cells on with their values, in every format."""

import json

import pandas as pd
import pytest
from click.testing import CliRunner

from cascadekit import Cascade, read_table, save
from cascadekit.cli.main import main

OWN = {
    "code": ["123456789012345678", "", "9007199254740993"],
    "early": ["1900-01-01", "1887-05-04", "2024-01-31"],
    "zoned": ["2024-01-05 08:00+01:00", "2024-07-05 08:00+02:00", "2024-07-05 08:00+09:00"],
    "took": ["-0:30:00", "26:00:00", "0:00:12.34"],
}
VALUE_OF = {"code": int, "early": pd.Timestamp, "zoned": pd.Timestamp, "took": pd.Timedelta}


@pytest.mark.parametrize("output", ["out.xlsx", "out.csv", "out.parquet", None])
def test_own_cells_keep_their_values(output, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X = pd.DataFrame({"dose": [1.5, 2.5, 4.5]})
    save(Cascade().add("line", "ridge").fit(X, X["dose"]), "m")
    X.assign(**OWN).to_csv("new.csv", index=False)
    options = ["--output", output] if output else ["--json"]
    result = CliRunner().invoke(main, ["predict", "m", "new.csv", *options])
    assert result.exit_code == 0, result.output
    if output is None:
        written = pd.DataFrame(json.loads(result.stdout)["rows"], dtype=object)
    elif output == "out.parquet":
        written = pd.read_parquet(output)
    else:
        written = read_table(output, text=list(OWN))
    for name, cells in OWN.items():
        value_of = VALUE_OF[name]
        expected = [value_of(cell) for cell in cells if cell]
        assert list(map(value_of, written[name].dropna())) == expected
