"""`learn_portfolio`: what it records, what it chooses, and how a search reads the result."""

import time

import numpy as np
import pytest
from sklearn.datasets import make_classification, make_friedman1
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from cascadekit import (
    Cascade,
    CascadeSearch,
    ParameterError,
    StageError,
    learn_portfolio,
    load,
    save,
)
from cascadekit.search import Candidate, Portfolio, Problem, pricing
from cascadekit.search.learning.draws import draws
from cascadekit.search.learning.recording import record
from cascadekit.search.learning.replay import Replay
from cascadekit_plugins.portfolio.learned import built_in
from cascadekit_plugins.portfolio.pool import pool
from cascadekit_plugins.selectors.cautious.blend import CautiousBlend
from tests import spies
from tests.spies import Spy, numbered


def line_and_wave(seed, rows=400):
    """A table of which a line explains one part, and the neighbours in column 0 another."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, 4))
    return X, 2 * np.sin(9 * X[:, 0]) + X[:, 1:] @ [2, 2, 1] + rng.normal(0, 0.1, rows)


TABLES = {f"table {seed}": line_and_wave(seed) for seed in range(3)}
WAVE = Candidate("wave", KNeighborsRegressor(15), columns=[0])


class Priced(Ridge):
    """Advances a pretend CPU clock by its `tol` for each row."""

    now = 0.0

    def fit(self, X, y):
        Priced.now += self.tol * len(X)
        return super().fit(X, y)


class FailsOnThreeColumns(Ridge):
    def fit(self, X, y):
        if X.shape[1] == 3:
            raise RuntimeError("three is a crowd")
        return super().fit(X, y)


def test_what_adds_to_the_blend_comes_before_a_better_copy(monkeypatch):
    monkeypatch.setattr(time, "process_time", lambda: 0.0)
    lines = {"line": Ridge(0.1), "copy": Ridge(0.2), "other copy": Ridge(0.3)}
    order = learn_portfolio({**lines, "wave": WAVE}, TABLES, samples=0).orders["small regression"]
    assert order[0] in lines
    assert order[1] == "wave"


def test_of_two_equals_the_cheaper_comes_first_and_both_are_priced(monkeypatch):
    monkeypatch.setattr(time, "process_time", lambda: Priced.now)
    candidates = {"costly": Priced(tol=1e-2), "quick": Priced(tol=1e-4), "wave": WAVE}
    portfolio = learn_portfolio(candidates, TABLES | {"long": line_and_wave(9, 2000)})
    assert portfolio.orders["small regression"][0] == "quick"
    larger = Problem("regression", 20_000, 4, np.zeros((20_000, 1)))
    costly = portfolio.priced(Candidate("costly", Priced()), larger)
    assert costly.seconds == pytest.approx(200, rel=0.05)


def test_a_search_follows_it_and_both_can_be_saved(tmp_path):
    candidates = [Candidate("line", "ridge"), WAVE]
    learn_portfolio(candidates, TABLES).save(tmp_path / "mine.json")
    portfolio = Portfolio.load(tmp_path / "mine.json", candidates)
    X, y = line_and_wave(7)
    search = CascadeSearch(None, 2, stages=portfolio).fit(X, y)
    tried = [trial.name for trial in search.trials_ if trial.origin == "portfolio"]
    assert tried == portfolio.orders["small regression"]
    assert search.best_name_ == "blend"

    lines = learn_portfolio(["ridge", "mrm"], TABLES)
    search = CascadeSearch(None, 2, stages=lines).fit(X, y)
    save(search, tmp_path / "search.cascade")
    loaded = load(tmp_path / "search.cascade")
    np.testing.assert_array_equal(loaded.predict(X), search.predict(X))
    assert loaded.stages.orders == lines.orders
    with pytest.raises(ParameterError, match="from no table of classification"):
        CascadeSearch(stages=lines).fit(X, y > 0)


def test_a_later_call_fits_only_what_is_new(tmp_path):
    tables = {name: (numbered(X), y) for name, (X, y) in TABLES.items()}
    first = learn_portfolio({"old": Spy("old")}, tables, memory=tmp_path)
    spies.forget()
    second = learn_portfolio({"old": Spy("old"), "new": Spy("new", 9.0)}, tables, memory=tmp_path)
    assert set(spies.FITS) == {"new"}
    assert second.costs["regression"]["old"] == first.costs["regression"]["old"]

    spies.forget()
    more = tables | {"more": line_and_wave(5)}
    cut_short = learn_portfolio({"old": Spy("old")}, more, memory=tmp_path, time_budget=0)
    assert not spies.FITS
    assert cut_short.costs == first.costs


def test_no_fit_sees_a_row_or_a_group_that_it_is_judged_on():
    spies.forget()
    X, y = line_and_wave(0)
    groups = np.arange(400) // 4
    learn_portfolio([Spy()], {"lots": (numbered(X), y, groups)})
    pairs = spies.PREDICTIONS["spy"]
    assert len(pairs) > 20
    assert not any(np.isin(groups[asked], groups[seen]).any() for seen, asked in pairs)


def test_a_failure_costs_one_cell():
    X, y = line_and_wave(4)
    candidates = {"fragile": FailsOnThreeColumns(), "wave": WAVE}
    with pytest.warns(UserWarning, match="failed: 1. First, fragile on narrow: .*three is a crowd"):
        portfolio = learn_portfolio(candidates, TABLES | {"narrow": (X[:, :3], y)}, samples=0)
    assert set(portfolio.orders["small regression"]) == {"fragile", "wave"}
    with pytest.raises(StageError, match=r"Every candidate failed\. fragile on narrow"):
        learn_portfolio({"fragile": FailsOnThreeColumns()}, {"narrow": (X[:, :3], y)})


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_a_replay_scores_as_the_real_blend_does(task):
    table = make_friedman1(800, noise=1.0, random_state=0)
    stages = {"line": Ridge(), "tree": DecisionTreeRegressor(max_depth=4, random_state=0)}
    if task == "classification":
        X, codes = make_classification(800, 8, n_informative=5, n_classes=3, random_state=0)
        table = X, np.array(["a", "b", "c"])[codes]
        stages = {"line": LogisticRegression(), "bayes": GaussianNB()}
    draw = next(draws("table", table, samples=0))
    replayed = Replay(record(draw, stages, None, np.inf)).loss(stages)

    cascade = Cascade(random_state=0)
    for name, stage in stages.items():
        cascade = cascade.add(name, stage)
    cascade = cascade.add("blend", CautiousBlend(), after=list(stages))
    cascade.fit(draw.train.X.values, draw.train.target.decode(draw.train.y))
    X, y = draw.test.X.values, draw.test.y
    if task == "regression":
        real = np.sqrt(np.mean((cascade.predict(X) - y[:, 0]) ** 2))
    else:
        real = -np.log(cascade.predict_proba(X)[y == 1]).mean()
    assert replayed == pytest.approx(real, rel=0.01)


def test_the_cost_model_extrapolates_from_noisy_times():
    rng = np.random.default_rng(0)

    def problem(rows, width):
        return Problem("regression", rows, width, np.zeros((rows, 1)))

    sizes = np.exp(rng.uniform([4, 1], [9, 5], (200, 2))).astype(int)
    taken = (0.01 + 1e-6 * 0.8 * sizes.prod(axis=1)) * rng.uniform(0.5, 1.5, 200)
    costs = pricing.fit_costs([problem(*size) for size in sizes], taken)
    assert pricing.seconds(costs, problem(100_000, 300)) == pytest.approx(30, rel=0.3)


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_the_built_in_file_was_learned_from_todays_pool(task):
    offered = set()
    for rows in (100, 400, 5000):
        X, y = line_and_wave(0, rows)
        target = np.exp(y) if task == "regression" else y > 0
        problem = Problem.of(next(draws("table", (X, target), samples=0)).train, None)
        offered |= {candidate.name for candidate in pool(problem)}
    assert set(built_in().costs[task]) == offered - {"blend"}


@pytest.mark.parametrize(
    ("tables", "settings", "message"),
    [
        ({}, {}, r"tables must hold \(X, y\)"),
        ([line_and_wave(0)], {}, r"tables must hold \(X, y\)"),
        (TABLES, {"samples": -1}, "samples must be"),
        (TABLES, {"time_budget": -1}, "No table was complete"),
    ],
)
def test_bad_arguments_are_refused(tables, settings, message):
    with pytest.raises(ParameterError, match=message):
        learn_portfolio(["ridge"], tables, **settings)


def test_another_file_is_refused(tmp_path):
    (tmp_path / "other.json").write_text("[1]")
    with pytest.raises(ParameterError, match=r"was not written by Portfolio\.save"):
        Portfolio.load(tmp_path / "other.json", ["ridge"])
