"""Registers the command and the converters by import string, so that listing imports no ONNX."""

from cascadekit_registry import Register, hookimpl

CASCADEKIT_CONTRACT = 1

# Each converter, with the stages that it serves: by registered name, or else by class.
CONVERTERS = {
    "engine:fed": "cascadekit:FedStage",
    "engine:mean_of_fits": "cascadekit:MeanOfFits",
    "engine:per_target": "cascadekit:PerTarget",
    "engine:with_upstream": "cascadekit:WithUpstream",
    "estimators:adapted": "cascadekit:SklearnAdapter",
    "feeders:append": "append teacher",
    "feeders:only": "only",
    "feeders:ratio": "ratio",
    "feeders:residual": "residual",
    "selectors:weighted": "best_of greedy mean non_negative top_k",
    "selectors:cautious_blend": "cautious_blend",
    "selectors:gate": "gate",
    "selectors:local_best": "local_best",
    "selectors:join": "join",
    "selectors:product": "product",
    "selectors:vote": "vote",
    "given:given": "given",
    "lines:line": "bayesian_ridge shrunk_discriminant",
    "lines:trend": "trend",
    "lines:mrm": "mrm",
    "lines:sparse_linear": "sparse_linear sparse_linear_classifier",
    "projections:ica": "ica sklearn.decomposition:FastICA",
    "projections:lda": "lda sklearn.discriminant_analysis:LinearDiscriminantAnalysis",
    "networks:network": "ann ann_classifier ann_ensemble",
    "processes:averaged_process": "averaged_process",
    "processes:classifier": "gaussian_process_classifier",
    "processes:regressor": "gaussian_process",
    "neighbours:grnn": "grnn",
    "neighbours:knn": "knn knn_classifier",
    "neighbours:neighbours": "neighbours",
    "trees:boosting": (
        "leafwise_boosting leafwise_boosting_classifier "
        "symmetric_boosting symmetric_boosting_classifier"
    ),
    "trees:forest": "quick_forest quick_forest_classifier",
    "crosses:crosses": "crosses",
    "controllers:bounded": "bounded",
    "controllers:forecaster": "forecaster",
    "controllers:learner": "collapse_replicates refeed",
}


@hookimpl
def register_converters(register: Register) -> None:
    for converter, stages in CONVERTERS.items():
        for stage in stages.split():
            register(stage, f"cascadekit_onnx.converters.{converter}")


@hookimpl
def register_commands(register: Register) -> None:
    register("export", "cascadekit_onnx.command:export")
