"""A bad candidate costs only itself, and parents may be named as `Cascade.add` names them."""

import warnings
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from cascadekit import CascadeSearch, ParameterError, Selector
from cascadekit.search import Candidate
from cascadekit_plugins import Mean
from cascadekit_registry import Registry, hookimpl, use_registry

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 2))
y = 2 * X[:, 0] + rng.normal(0, 0.1, 60)


class CannotBeMade(Candidate):
    def make(self):
        raise RuntimeError("no licence")


class CannotWeigh(Selector):
    def weigh(self, losses, rows):
        raise RuntimeError("no solver")


class CannotBeCopied(Ridge):
    def get_params(self, deep=True):
        raise RuntimeError("no parameters")


def stops_midway(problem):
    raise RuntimeError("no more")


def search_with(bad):
    """Search among a plugin's weak, bad and good candidates. Return it with all that it said."""

    def offer(problem):
        yield Candidate("weak", Ridge(1e4), seconds=0.001, space={"alpha": [1e3, 1e5]})
        yield Candidate("good", Ridge(), seconds=0.002)
        yield bad

    @hookimpl
    def register_candidates(register):
        register("acme", offer)

    registry = Registry()
    registry.add_plugin(SimpleNamespace(register_candidates=register_candidates))
    with use_registry(registry), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        search = CascadeSearch(time_budget=None, max_candidates=6, cv=3).fit(X, y)
    said = [str(warning.message) for warning in caught] + [t.note or "" for t in search.trials_]
    return search, " ".join(said)


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (42, "needs `fit`"),
        (None, "needs `fit`"),
        (Ridge, "Pass an instance"),
        ("nothing", "Unknown stage 'nothing'"),
        (stops_midway, "no more"),
        (lambda problem: None, "not iterable"),
        (Candidate("bad", 42), "needs `fit`"),
        (Candidate("bad", Ridge), "Pass an instance: Ridge()"),
        (Candidate("bad", "nothing"), "Unknown stage 'nothing'"),
        (Candidate("bad", CannotBeCopied()), "no parameters"),
        (CannotBeMade("bad", Ridge(2)), "no licence"),
        (Candidate(7, Ridge(2)), "`name` of the candidate 7 must be text"),
        (Candidate("a__b", Ridge(2)), "without '__'"),
        (Candidate("bad", Ridge(), {"depth": 2}), "depth"),
        (Candidate("bad", Ridge(), [2]), "`params` of the candidate 'bad' must be a dict"),
        (Candidate("bad", Ridge(2), seconds=np.nan), "`seconds` of the candidate 'bad'"),
        (Candidate("bad", Ridge(2), seconds=-1), "at least 0"),
        (Candidate("bad", Ridge(2), seconds="1s"), "got '1s'"),
        (Candidate("bad", Ridge(2), setup=None), "`setup`"),
        (Candidate("bad", Ridge(2), tier="last"), "`tier`"),
        (Candidate("bad", Ridge(2), space={"alpha": []}), "a list of values"),
        (Candidate("bad", Ridge(2), space={"alpha": 3}), "a list of values"),
        (Candidate("bad", Ridge(2), cheaper="ridge"), "`cheaper`"),
        (Candidate("bad", Ridge(2), cheaper=Candidate("bad", Ridge(), seconds="")), "`seconds`"),
        (Candidate("bad", Ridge(2), after=[Ridge()]), "candidates or their names"),
        (Candidate("bad", Ridge(2), after="nobody"), "Unknown stage 'nobody'"),
        (Candidate("bad", Ridge(2), after="bad"), "Unknown stage 'bad'"),
        (Candidate("bad", Ridge(2), columns=["absent"]), "absent"),
        (Candidate("bad", Ridge(2), target="cube"), "cube"),
        (Candidate("bad", Ridge(2), seeds="many"), "seeds"),
        (Candidate("bad", Mean(), {"depth": 2}), "depth"),
        (Candidate("bad", Mean(metric="nothing")), "nothing"),
        (CannotBeMade("bad", Mean()), "no licence"),
        (Candidate("bad", CannotWeigh()), "no solver"),
    ],
)
def test_a_plugins_bad_candidate_is_reported_and_the_search_goes_on(bad, words):
    search, said = search_with(bad)
    assert words in said
    assert search.score(X, y) > 0.95


@pytest.mark.parametrize("after", ["line", ["line"], Candidate("line", Ridge(3))])
def test_a_parent_is_named_as_add_names_it(after):
    stages = [Candidate("near", "knn", after=after), Candidate("line", Ridge(3))]
    search = CascadeSearch(time_budget=None, max_candidates=2, stages=stages).fit(X, y)
    [near] = [trial for trial in search.trials_ if trial.name == "near"]
    assert near.status == "scored"
    assert [node.name for node in near.nodes] == ["line", "near"]
    assert near.nodes[0].stage.alpha == 3


def test_the_callers_own_bad_candidate_is_refused_by_name():
    search = CascadeSearch(stages=["ridge", Candidate("bad", "knn", seconds=np.nan)])
    with pytest.raises(ParameterError, match="`seconds` of the candidate 'bad' must be a number"):
        search.fit(X, y)
