"""Registers the stages by import string, so that listing plugins imports none of them."""

from cascadekit_registry import Register, hookimpl

CASCADEKIT_CONTRACT = 1


@hookimpl
def register_stages(register: Register) -> None:
    register("m5p", "cascadekit_classic.m5p:M5P")
    register("lwr", "cascadekit_classic.local:LocallyWeightedRegression")
    register("nbtree", "cascadekit_classic.nbtree:NBTree")
    register("decision_table", "cascadekit_classic.tables:DecisionTable")
    register("decision_table_classifier", "cascadekit_classic.tables:DecisionTableClassifier")
    register("dtnb", "cascadekit_classic.dtnb:DTNB")
    register("via_regression", "cascadekit_classic.via_regression:ClassificationViaRegression")
