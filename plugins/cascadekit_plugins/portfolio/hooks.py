"""Registers the portfolio and its stages. Imports none of them."""

from cascadekit_registry import Register, hookimpl

CASCADEKIT_CONTRACT = 1

STAGES = {
    "bounded": "bounded:Bounded",
    "cautious_blend": "blend:CautiousBlend",
    "symmetric_boosting": "boosting:SymmetricBoosting",
    "symmetric_boosting_classifier": "boosting:SymmetricBoostingClassifier",
    "quick_forest": "forest:QuickForest",
    "quick_forest_classifier": "forest:QuickForestClassifier",
    "gaussian_process_classifier": "process_classifier:GaussianProcessClassifier",
}


@hookimpl
def register_stages(register: Register) -> None:
    for name, target in STAGES.items():
        register(name, f"cascadekit_plugins.portfolio.{target}")


@hookimpl
def register_candidates(register: Register) -> None:
    register("built_in", "cascadekit_plugins.portfolio.candidates:candidates")
