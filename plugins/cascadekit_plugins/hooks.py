"""Registers the built-ins, through the hooks that any plugin uses. Imports none of them."""

from importlib.util import find_spec

from cascadekit_registry import Register, hookimpl

CASCADEKIT_CONTRACT = 1

STAGES = {
    "mrm": "learners.mrm.regressor:MRM",
    "knn": "learners.knn.stages:KNN",
    "knn_classifier": "learners.knn.stages:KNNClassifier",
    "grnn": "learners.grnn:GRNN",
    "ann": "learners.ann.stages:BackpropANN",
    "ann_classifier": "learners.ann.stages:ANNClassifier",
    "ann_ensemble": "learners.ann.ensemble:ANNEnsemble",
    "gaussian_process": "learners.gaussian_process.regressor:GaussianProcess",
    "refeed": "controllers.refeed:Refeed",
    "collapse_replicates": "controllers.replicates:CollapseReplicates",
    "crosses": "features.crosses:Crosses",
    "neighbours": "features.neighbours:Neighbours",
    "best_of": "selectors.ranked:BestOf",
    "top_k": "selectors.ranked:TopK",
    "mean": "selectors.ranked:Mean",
    "vote": "selectors.ranked:Vote",
    "non_negative": "selectors.blends:NonNegative",
    "greedy": "selectors.blends:Greedy",
    "local_best": "selectors.local:LocalBest",
    "gate": "selectors.gate:Gate",
    "deep_forest": "recipes.deep_forest:DeepForest",
    "given": "given:Given",
    "featurize": "features.featurize:Featurize",
    "join": "selectors.combiners:Join",
    "product": "selectors.combiners:Product",
    "only": "feeders:Only",
    "teacher": "feeders:Teacher",
    "residual": "feeders:Residual",
    "ratio": "feeders:Ratio",
}

STANDARDIZED = {
    "linear": "standardized:StandardizedLinearRegression",
    "ridge": "standardized:StandardizedRidge",
    "lasso": "standardized:StandardizedLasso",
    "logistic": "standardized:StandardizedLogisticRegression",
    "svr": "standardized:StandardizedSVR",
    "svc": "standardized:StandardizedSVC",
    "naive_bayes": "standardized:StandardizedGaussianNB",
    "lda": "standardized:StandardizedLDA",
    "mlp": "standardized:StandardizedMLPRegressor",
    "mlp_classifier": "standardized:StandardizedMLPClassifier",
    "pca": "standardized:StandardizedPCA",
    "ica": "standardized:StandardizedICA",
    "select_k_best": "standardized:StandardizedSelectKBest",
}

SCIKIT_LEARN = {
    "tree": "tree:DecisionTreeRegressor",
    "tree_classifier": "tree:DecisionTreeClassifier",
    "bagging": "ensemble:BaggingRegressor",
    "bagging_classifier": "ensemble:BaggingClassifier",
    "adaboost": "ensemble:AdaBoostRegressor",
    "adaboost_classifier": "ensemble:AdaBoostClassifier",
    "forest": "ensemble:RandomForestRegressor",
    "forest_classifier": "ensemble:RandomForestClassifier",
    "extra_trees": "ensemble:ExtraTreesRegressor",
    "extra_trees_classifier": "ensemble:ExtraTreesClassifier",
    "boosting": "ensemble:HistGradientBoostingRegressor",
    "boosting_classifier": "ensemble:HistGradientBoostingClassifier",
    "scale": "preprocessing:StandardScaler",
    "target_encoder": "preprocessing:TargetEncoder",
    "variance_threshold": "feature_selection:VarianceThreshold",
}

BOOSTERS = {"lightgbm": "LGBM", "xgboost": "XGB", "catboost": "CatBoost"}
"""For each library that is registered where it is installed, how its classes' names begin."""

RECIPES = {
    "ccm": "recipes.ccm:ccm",
    "stack": "recipes.chains:stack",
    "residual_chain": "recipes.chains:residual_chain",
    "chain": "recipes.own_targets:chain",
    "hurdle": "recipes.own_targets:hurdle",
    "pca_knn": "recipes.chains:pca_knn",
    "deep_forest": "recipes.deep_forest:deep_forest",
}

METRICS = ("rmse", "mae", "r2", "pme", "log_loss", "accuracy", "brier")


def _register_all(register: Register, package: str, targets: dict[str, str]) -> None:
    for name, target in targets.items():
        register(name, f"{package}.{target}")


@hookimpl
def register_stages(register: Register) -> None:
    register("append", "cascadekit:Append")
    _register_all(register, "cascadekit_plugins", STAGES)
    _register_all(register, "sklearn", SCIKIT_LEARN)
    _register_all(register, "cascadekit_plugins.learners", STANDARDIZED)
    for library, prefix in BOOSTERS.items():
        if find_spec(library):
            register(library, f"{library}:{prefix}Regressor")
            register(f"{library}_classifier", f"{library}:{prefix}Classifier")


@hookimpl
def register_recipes(register: Register) -> None:
    _register_all(register, "cascadekit_plugins", RECIPES)


@hookimpl
def register_metrics(register: Register) -> None:
    _register_all(register, "cascadekit_plugins", {name: f"metrics:{name}" for name in METRICS})


@hookimpl
def register_commands(register: Register) -> None:
    register("compare", "cascadekit_plugins.commands.compare:compare")


@hookimpl
def register_views(register: Register) -> None:
    register("picture", "cascadekit.plots.graph:notebook_picture")
