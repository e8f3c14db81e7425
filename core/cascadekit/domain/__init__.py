"""The range that training covered, and the rules that all its rows obey."""

from cascadekit.domain.domain import Domain
from cascadekit.domain.ratios import RatioRule
from cascadekit.domain.rules import ConstantSum

__all__ = ["ConstantSum", "Domain", "RatioRule"]
