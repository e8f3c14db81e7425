"""`learn_portfolio`: what it records, what it chooses, and how a search reads the result."""

import time

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification, make_friedman1
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor

from cascadekit import (
    Cascade,
    CascadeSearch,
    DataError,
    ParameterError,
    PlanError,
    StageError,
    learn_portfolio,
    load,
    save,
)
from cascadekit.search import Candidate, Portfolio, Problem, pricing
from cascadekit.search.gathering import gather
from cascadekit.search.learning.draws import draws, read
from cascadekit.search.learning.recording import record
from cascadekit.search.learning.replay import Replay
from cascadekit_plugins import Featurize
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
    larger = Problem("regression", 5000, 4, np.zeros((5000, 1)))
    costly = portfolio.priced(Candidate("costly", Priced()), larger)
    assert costly.seconds == pytest.approx(50, rel=0.05)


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


def test_a_constant_gains_nothing_by_being_quick(monkeypatch):
    monkeypatch.setattr(time, "process_time", lambda: Priced.now)
    candidates = {"constant": DummyRegressor(), "line": Priced(tol=1e-2)}
    assert learn_portfolio(candidates, TABLES).orders["small regression"][0] == "line"


def test_on_noise_one_candidate_is_still_kept():
    rng = np.random.default_rng(0)
    noise = {"noise": (rng.normal(size=(200, 3)), rng.normal(size=200))}
    portfolio = learn_portfolio({"tree": DecisionTreeRegressor()}, noise)
    assert portfolio.orders["small regression"] == ["tree"]


@pytest.mark.filterwarnings("error")
def test_regressors_and_classifiers_share_a_list():
    X, y = line_and_wave(0)
    tables = {"amount": [X, y], "sign": (X, y > 0)}
    portfolio = learn_portfolio(["ridge", GaussianNB()], tables)
    assert portfolio.orders["small regression"] == ["ridge"]
    assert portfolio.orders["small classification"] == ["gaussiannb"]
    with pytest.warns(UserWarning, match="ridge on sign: It is for regression"):
        learn_portfolio(["ridge"], tables)


def test_few_groups_cost_only_the_draws_that_cannot_be_split():
    X, y = line_and_wave(0)
    lots = np.arange(400)
    assert learn_portfolio(["ridge"], {"four": (X, y, lots % 4)}).orders["small regression"]
    with pytest.warns(UserWarning, match="ridge on two: Its training rows are all of one group"):
        learn_portfolio(["ridge"], TABLES | {"two": (X, y, lots % 2)})
    with pytest.raises(PlanError, match="Table 'one': The rows are all of one group"):
        learn_portfolio(["ridge"], {"one": (X, y, lots % 1)})


@pytest.mark.filterwarnings("ignore:Column .x0. numbers the rows")
def test_the_groups_that_a_candidate_names_are_held_out_in_learning_and_in_the_search():
    spies.forget()
    X, y = line_and_wave(0)
    groups = np.arange(400) // 4
    frame = pd.DataFrame(numbered(X)).add_prefix("x").assign(lot=groups)
    portfolio = learn_portfolio([Cascade(groups="lot").add("spy", Spy())], {"lots": (frame, y)})
    pairs = spies.PREDICTIONS["spy"]
    assert pairs
    assert not any(np.isin(groups[asked], groups[seen]).any() for seen, asked in pairs)
    assert "whole groups" in CascadeSearch(None, 1, stages=portfolio).fit(frame, y).split_


def test_a_featurizer_gets_its_raw_cells_in_learning_and_in_the_search():
    def lengths(frame):
        return [[len(parts)] for parts in frame["parts"]]

    counts = np.random.default_rng(0).integers(1, 9, 100)
    frame = pd.DataFrame({"parts": [["part"] * count for count in counts]})
    y = counts + 0.5
    described = Candidate("lengths", Featurize(lengths), columns=["parts"])
    portfolio = learn_portfolio([Candidate("top", "ridge", after=[described])], {"a": (frame, y)})
    assert CascadeSearch(None, 1, stages=portfolio).fit(frame, y).score(frame, y) > 0.99


def test_only_the_known_cells_of_a_target_are_scored():
    X, y = line_and_wave(0)
    gaps = np.where(np.arange(400) % 3, y, np.nan)
    draw = next(draws("table", read((X, np.c_[gaps, X[:, 1]]), ["ridge"]), samples=0))
    found = record(draw, ["ridge"], None, np.inf)
    errors = found.cells["ridge"].test - draw.test.y
    expected = np.sqrt(np.nansum(errors**2) / len(errors))
    assert Replay(found).loss(["ridge"]) == pytest.approx(expected)

    orders = learn_portfolio(["ridge", WAVE], {"gaps": (X, gaps)}).orders
    assert set(orders["small regression"]) == {"ridge", "wave"}


def test_a_bad_table_is_named_before_anything_is_fitted():
    spies.forget()
    X, y = line_and_wave(0)
    counts = np.random.default_rng(0).poisson(1.5, 400)
    counts = np.r_[counts.clip(0, 5)[1:], 6]
    tables = {"good": (numbered(X), y), "counts": (numbered(X), counts)}
    with pytest.raises(DataError, match=r"Table 'counts': .*Pass task="):
        learn_portfolio([Spy()], tables)
    assert not spies.FITS
    assert learn_portfolio([Spy()], tables, task="regression").orders["small regression"]


@pytest.mark.parametrize(
    "change",
    [
        {"seeds": 2},
        {"refit": False},
        {"stage": make_pipeline(FunctionTransformer(np.negative), Priced(tol=1.0))},
    ],
)
def test_memory_knows_a_candidate_by_all_that_decides_its_fit(tmp_path, change):
    candidate = Candidate("a", make_pipeline(FunctionTransformer(np.positive), Priced(tol=1.0)))
    tables = {"a": line_and_wave(0, 160)}
    learn_portfolio([candidate], tables, memory=tmp_path)
    before = Priced.now
    learn_portfolio([candidate.replace(**change)], tables, memory=tmp_path)
    assert Priced.now > before


def test_memory_knows_a_table_by_its_content(tmp_path):
    X, y = line_and_wave(0, 160)
    frame = pd.DataFrame(X).add_prefix("x")
    frame["added"] = X[:, 0] ** 2  # A copy lays its columns out differently.
    learn_portfolio([Priced(tol=1.0)], {"a": (frame, y)}, memory=tmp_path)
    before = Priced.now
    learn_portfolio([Priced(tol=1.0)], {"a": (frame.copy(), y)}, memory=tmp_path)
    assert Priced.now == before
    learn_portfolio([Priced(tol=1.0)], {"a": (frame, y + 1)}, memory=tmp_path)
    assert Priced.now > before


def test_without_a_refit_a_candidate_is_scored_and_timed_by_the_same_fits(monkeypatch):
    monkeypatch.setattr(time, "process_time", lambda: Priced.now)
    stages = [Candidate(str(refit), Priced(tol=1.0), refit=refit) for refit in (True, False)]
    draw = next(draws("table", read(line_and_wave(0), stages), samples=0))
    cells = record(draw, stages, None, np.inf).cells
    assert cells["False"].seconds == pytest.approx(cells["True"].seconds)
    np.testing.assert_allclose(cells["False"].test, cells["True"].test_by_folds)


def test_times_on_small_tables_do_not_price_a_large_one(tmp_path):
    learn_portfolio(["ridge"], TABLES).save(tmp_path / "mine.json")
    portfolio = Portfolio.load(tmp_path / "mine.json", ["ridge"])
    [small] = portfolio(Problem("regression", 900, 4, np.zeros((900, 1))))
    [large] = portfolio(Problem("regression", 90_000, 4, np.zeros((90_000, 1))))
    assert small.seconds is not None
    assert large.seconds is None


def test_a_selector_beside_a_portfolio_replaces_the_blend():
    portfolio = learn_portfolio(["ridge"], TABLES)
    problem = Problem("regression", 400, 4, np.zeros((400, 1)))
    assert gather([portfolio, "greedy"], problem).selector.name == "greedy"


def test_other_candidates_than_it_was_learned_from_are_refused(tmp_path):
    learn_portfolio(["ridge", WAVE], TABLES).save(tmp_path / "mine.json")
    portfolio = Portfolio.load(tmp_path / "mine.json", ["ridge", WAVE.replace(name="ripple")])
    with pytest.raises(ParameterError, match=r"learned from \['wave'\], but its candidates"):
        CascadeSearch(None, 2, stages=portfolio).fit(*line_and_wave(7))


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
    draw = next(draws("table", read(table, stages), samples=0))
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
        problem = Problem.of(next(draws("table", read((X, target), pool), samples=0)).train, None)
        offered |= {candidate.name for candidate in pool(problem)}
    assert set(built_in().costs[task]) == offered - {"blend"}


@pytest.mark.parametrize(
    ("tables", "settings", "message"),
    [
        ({}, {}, r"tables must hold \(X, y\)"),
        ([line_and_wave(0)], {}, r"tables must hold \(X, y\)"),
        (TABLES, {"samples": -1}, "samples must be"),
        (TABLES, {"time_budget": 0}, "No table was complete"),
        (TABLES, {"time_budget": "1"}, "time_budget must be"),
        (TABLES, {"n_jobs": 0}, "n_jobs must be"),
        (TABLES, {"task": "ranking"}, "task must be"),
    ],
)
def test_bad_arguments_are_refused(tables, settings, message):
    with pytest.raises(ParameterError, match=message):
        learn_portfolio(["ridge"], tables, **settings)


def test_another_file_is_refused(tmp_path):
    (tmp_path / "other.json").write_text("[1]")
    with pytest.raises(ParameterError, match=r"was not written by Portfolio\.save"):
        Portfolio.load(tmp_path / "other.json", ["ridge"])
