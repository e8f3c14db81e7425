"""The search for a good cascade, and what a plugin needs to offer it candidates."""

from cascadekit.search.candidate import Candidate, Problem
from cascadekit.search.trial import Trial

__all__ = ["Candidate", "Problem", "Trial"]
