"""The search for a good cascade, and what a plugin needs to offer it candidates."""

from cascadekit.search.candidate import Candidate
from cascadekit.search.portfolio import Portfolio
from cascadekit.search.problem import Problem
from cascadekit.search.result import SearchResult
from cascadekit.search.trial import Trial

__all__ = ["Candidate", "Portfolio", "Problem", "SearchResult", "Trial"]
