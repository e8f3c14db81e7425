"""Values are planted in every kind of column, and searched for in the bytes of a default file."""

import re

import numpy as np
import pandas as pd
import pytest

from cascadekit import Cascade, CascadeSearch, Regressor, load, optimize, save
from cascadekit.domain.ellipsoid import Ellipsoid
from cascadekit_registry import active_registry
from tests.saving.helpers import arrays_in, built_in, cascade_around, quick, table, unpack

pytestmark = pytest.mark.filterwarnings("ignore")  # Quick stages do not converge.

VISITS = 5
KINDS = {"person": "category", "history": "text", "short": "text", "formula": "text"}


def with_people(X):
    """Give every five rows to one person, who has the same cell of each kind in all of them."""
    person = np.arange(len(X)) // VISITS
    rng = np.random.default_rng(1)
    count = person.max() + 1
    cells = {
        "person": [f"P{k}" for k in range(count)],
        "income": rng.uniform(1e4, 9e4, count),
        "account": rng.integers(10**8, 10**9, count),
        "born": pd.to_datetime(rng.integers(10**8, 10**9, count), unit="s"),
        "waited": pd.to_timedelta(rng.integers(10**5, 10**7, count), unit="s"),
        "history": [f"was treated for zqill{k}x in zqtown{k}x last year" for k in range(count)],
        "short": [f"zqname{k}x zqfamily{k}x" for k in range(count)],
        "formula": [f"CC(=O)zqcode{k}x" for k in range(count)],
    }
    people = pd.DataFrame(cells).iloc[person].set_axis(X.index)
    remarks = [f"zqremark{k}x was noted at this visit" for k in range(len(X))]
    return X.join(people).assign(remark=remarks)


def planted_numbers(X):
    """Return the people's numbers as a table holds them, less each column's ends and median."""
    seconds = [X["born"].astype("M8[s]").astype(int), X["waited"].dt.total_seconds()]
    columns = [column.astype(float) for column in (X["income"], X["account"], *seconds)]
    return np.concatenate([np.setdiff1d(c, np.sort(c)[[0, len(c) // 2, -1]]) for c in columns])


def without_stages(node, names):
    if isinstance(node, dict):
        return {key: without_stages(item, names) for key, item in node.items() if key not in names}
    return [without_stages(item, names) for item in node] if isinstance(node, list) else node


def assert_gives_no_one_away(path, X):
    manifest, state, content = unpack(path)
    holding = [name.partition("/")[0] for name in manifest["holds_rows"]]
    public = bytearray(content)
    for place, _, start, array in arrays_in(state, content):
        if any(f"/stages/{name}/" in place for name in holding):
            public[start : start + array.nbytes] = bytes(array.nbytes)
    written = repr([manifest, without_stages(state, holding)])
    assert not re.findall(rb"(?i)zq[a-z]{3,}\d+x", written.encode() + public)
    numbers = planted_numbers(X)
    assert not [n for n in numbers if n.tobytes() in public or repr(n.item()) in written]


@pytest.mark.parametrize("name", built_in("stage"))
def test_no_stage_gives_anyone_away(name, path):
    model, X, y = cascade_around(name)
    X = with_people(X)
    # The target encoder of scikit-learn 1.10 takes no durations.
    given = X.drop(columns="waited") if name == "target_encoder" else X
    save(model.set_params(kinds=KINDS).fit(given, y), path)
    assert_gives_no_one_away(path, X)


@pytest.mark.parametrize("name", built_in("recipe"))
def test_no_recipe_gives_anyone_away(name, path):
    X, y = table()
    if name == "chain":
        y = np.column_stack([y, X.a * X.b])
    if name == "hurdle":
        y = y * (X.b > 1.4)
    X = with_people(X)
    model = active_registry().load("recipe", name)().set_params(cv=2, kinds=KINDS)
    save(model.fit(X, y), path)
    assert_gives_no_one_away(path, X)


@pytest.mark.parametrize("people", [13, 40])
@pytest.mark.parametrize("dtype", [object, "category"])
def test_sentences_that_repeat_are_not_taken_for_labels(people, dtype, path):
    X, y = table(rows=(people if dtype is object else 3 * people) * VISITS)
    X = with_people(X).drop(columns=["short", "formula"]).astype({"history": dtype})
    save(Cascade(cv=2).add("it", "ridge").fit(X, y), path)
    assert_gives_no_one_away(path, X)


def test_a_file_of_format_2_keeps_its_ties_until_it_is_saved_again(path):
    X, y = table()
    X = with_people(X)
    model = Cascade(cv=2, kinds=KINDS).add("it", "ridge").fit(X, y)
    domain, rows = model.folded_.domain, model.folded_.data.X
    is_label = X.columns.isin([*KINDS, "kind", "remark"])
    as_it_was = domain.write_state() | {
        "ties": [tie._asdict() for tie in domain.ties],
        "texts": {name: list(rows.texts[name].texts) for name in ("history", "short", "formula")},
        "ellipsoid": Ellipsoid.around(rows.values, is_label).write_state(),
    }
    domain.write_state = lambda: as_it_was
    save(model, path)
    old = load(path)
    best = optimize(old, "max", fixed={"remark": "none"}, n=2)
    assert len(best.merge(X[["person", "income", "history"]].drop_duplicates())) == 2

    save(old, path)
    assert_gives_no_one_away(path, X)
    ellipsoid = load(path).folded_.domain.ellipsoid
    assert "person" not in X.columns[ellipsoid.origin]
    assert 0.5 < ellipsoid.distance(rows.values).max() <= 1


class QuotesACell(Regressor):
    def learn(self, X, y, rows):
        raise ValueError("Cannot read 'zqremark3x'")

    def infer(self, X):
        raise NotImplementedError


def test_a_search_keeps_no_message_of_a_failed_trial(path):
    X, y = table()
    X = with_people(X)
    stages = [quick("ridge"), QuotesACell()]
    search = CascadeSearch(None, max_candidates=2, stages=stages, cv=2, kinds=KINDS).fit(X, y)
    assert any("zqremark3x" in trial.note for trial in search.trials_)
    save(search, path)
    assert_gives_no_one_away(path, X)
    trials = load(path, trusted=[QuotesACell]).trials_
    assert [trial.status for trial in trials] == [trial.status for trial in search.trials_]


def test_the_planted_values_are_found_where_the_table_is_kept(path):
    X, y = table()
    X = with_people(X)
    save(Cascade(cv=2, kinds=KINDS).add("it", "ridge").fit(X, y), path, keep_data=True)
    content = path.read_bytes()
    assert b"zqname3x zqfamily3x" in content
    assert all(number.tobytes() in content for number in planted_numbers(X))


def test_the_joint_spread_relates_no_label_to_the_cells_that_it_decides(reopened):
    X, y = table()
    X = with_people(X)
    model = reopened(Cascade(cv=2, kinds=KINDS).add("it", "ridge").fit(X, y))
    spanned = set(X.columns[model.folded_.domain.ellipsoid.origin])
    assert {"kind", "income"} <= spanned
    assert not spanned & KINDS.keys()
