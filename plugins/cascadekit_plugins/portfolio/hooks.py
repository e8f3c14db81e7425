"""Registers the portfolio and its stages. Imports none of them."""

from cascadekit_registry import Register, hookimpl

CASCADEKIT_CONTRACT = 1

STAGES = {
    "auto": "recipes.auto:AutoCascade",
    "averaged_process": "learners.gaussian_process.averaged:AveragedProcess",
    "bayesian_ridge": "learners.ridge:BayesianRidge",
    "shrunk_discriminant": "learners.discriminant:ShrunkDiscriminant",
    "forecaster": "controllers.forecaster:Forecaster",
    "trend": "learners.trend:Trend",
    "bounded": "controllers.bounded:Bounded",
    "cautious_blend": "selectors.cautious.blend:CautiousBlend",
    "symmetric_boosting": "learners.trees.boosting:SymmetricBoosting",
    "symmetric_boosting_classifier": "learners.trees.boosting:SymmetricBoostingClassifier",
    "leafwise_boosting": "learners.trees.boosting:LeafwiseBoosting",
    "leafwise_boosting_classifier": "learners.trees.boosting:LeafwiseBoostingClassifier",
    "quick_forest": "learners.trees.forest:QuickForest",
    "quick_forest_classifier": "learners.trees.forest:QuickForestClassifier",
    "sparse_linear": "learners.sparse_linear:SparseLinear",
    "sparse_linear_classifier": "learners.sparse_linear:SparseLinearClassifier",
    "gaussian_process_classifier": "learners.gaussian_process.classifier:GaussianProcessClassifier",
}


@hookimpl
def register_stages(register: Register) -> None:
    for name, target in STAGES.items():
        register(name, f"cascadekit_plugins.{target}")


@hookimpl
def register_candidates(register: Register) -> None:
    register("built_in", "cascadekit_plugins.portfolio.candidates:candidates")


@hookimpl
def register_recipes(register: Register) -> None:
    register("auto", "cascadekit_plugins.recipes.auto:auto")
