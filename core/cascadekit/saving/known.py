"""The classes and functions that any file may name, besides those of plugins.

A file holds the name on the left, so a class that moves or is renamed needs only its line
changed here. `Cache` is absent on purpose: it reads pickles.
"""

SPLITTERS = (
    "GroupKFold GroupShuffleSplit KFold LeaveOneGroupOut LeaveOneOut LeavePGroupsOut LeavePOut "
    "PredefinedSplit RepeatedKFold RepeatedStratifiedKFold ShuffleSplit StratifiedGroupKFold "
    "StratifiedKFold StratifiedShuffleSplit TimeSeriesSplit"
)
SCORE_FUNCTIONS = (
    "chi2 f_classif f_regression mutual_info_classif mutual_info_regression r_regression"
)
METRIC_FUNCTIONS = (
    "accuracy_score average_precision_score balanced_accuracy_score brier_score_loss "
    "cohen_kappa_score d2_absolute_error_score d2_brier_score d2_log_loss_score d2_pinball_score "
    "d2_tweedie_score explained_variance_score f1_score fbeta_score hamming_loss hinge_loss "
    "jaccard_score log_loss matthews_corrcoef max_error mean_absolute_error "
    "mean_absolute_percentage_error mean_gamma_deviance mean_pinball_loss mean_poisson_deviance "
    "mean_squared_error mean_squared_log_error mean_tweedie_deviance median_absolute_error "
    "precision_score r2_score recall_score roc_auc_score root_mean_squared_error "
    "root_mean_squared_log_error top_k_accuracy_score zero_one_loss"
)
FUNCTIONS = f"{SCORE_FUNCTIONS} {METRIC_FUNCTIONS}"

PLAIN_ESTIMATORS = {
    "FastICA": "sklearn.decomposition",
    "GaussianNB": "sklearn.naive_bayes",
    "Lasso": "sklearn.linear_model",
    "LinearDiscriminantAnalysis": "sklearn.discriminant_analysis",
    "LinearRegression": "sklearn.linear_model",
    "LogisticRegression": "sklearn.linear_model",
    "MLPClassifier": "sklearn.neural_network",
    "MLPRegressor": "sklearn.neural_network",
    "PCA": "sklearn.decomposition",
    "Ridge": "sklearn.linear_model",
    "SVC": "sklearn.svm",
    "SVR": "sklearn.svm",
    "SelectKBest": "sklearn.feature_selection",
}
"""The classes whose standardising subclasses are registered. A spec names them as they are here."""

_OURS = {
    "append": "cascadekit.stages.feeder:Append",
    "calibration": "cascadekit.intervals.calibration:Calibration",
    "candidate": "cascadekit.search.candidate:Candidate",
    "cascade": "cascadekit.cascade:Cascade",
    "conformal scores": "cascadekit.intervals.conformal:ConformalScores",
    "domain": "cascadekit.domain.domain:Domain",
    "encoder": "cascadekit.encoding.encoder:Encoder",
    "forward groups": "cascadekit.folds.forward_groups:ForwardGroups",
    "metric": "cascadekit.metrics.metric:Metric",
    "log scale": "cascadekit.design.log_scale:LogScale",
    "uncertain log scale": "cascadekit.design.log_scale:UncertainLogScale",
    "quadratic surface": "cascadekit.design.surface.quadratic:QuadraticSurface",
    "portfolio": "cascadekit.search.portfolio:Portfolio",
    "schema": "cascadekit.table.table:Columns",
    "search": "cascadekit.search.search:CascadeSearch",
    "surface stage": "cascadekit.design.surface.stage:SurfaceStage",
    "table": "cascadekit.table.table:Table",
    "trial": "cascadekit.search.trial:Trial",
}

_OUR_METRICS = "accuracy brier log_loss mae pme r2 rmse"

_PLAIN_DATA = {
    "builtins": "bool dict float int list object str",
    "collections": "OrderedDict defaultdict",
    "numpy": "float32 float64 int32 int64 uint8",
}

# What the registered learners, the recipes and `cv` are made of. Boosting, for one, reads
# categorical columns through a `ColumnTransformer`.
_PARTS = {
    "catboost": "CatBoostClassifier CatBoostRegressor",
    "lightgbm": "Booster",
    "sklearn._loss._loss": (
        "CyAbsoluteError CyHalfBinomialLoss CyHalfGammaLoss CyHalfMultinomialLoss "
        "CyHalfPoissonLoss CyHalfSquaredError CyHalfTweedieLoss CyHalfTweedieLossIdentity "
        "CyPinballLoss"
    ),
    "sklearn._loss.link": "IdentityLink Interval LogLink LogitLink MultinomialLogit",
    "sklearn._loss.loss": (
        "AbsoluteError HalfBinomialLoss HalfGammaLoss HalfMultinomialLoss HalfPoissonLoss "
        "HalfSquaredError PinballLoss"
    ),
    "sklearn.compose": "ColumnTransformer",
    "sklearn.ensemble._hist_gradient_boosting.binning": "_BinMapper",
    "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "sklearn.feature_selection": SCORE_FUNCTIONS,
    "sklearn.metrics": METRIC_FUNCTIONS,
    "sklearn.metrics._scorer": "_Scorer",
    "sklearn.model_selection": SPLITTERS,
    "sklearn.multioutput": "MultiOutputRegressor",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.pipeline": "Pipeline",
    "sklearn.preprocessing": (
        "FunctionTransformer LabelBinarizer LabelEncoder MinMaxScaler OrdinalEncoder "
        "PolynomialFeatures"
    ),
    "sklearn.tree": "ExtraTreeClassifier ExtraTreeRegressor",
    "sklearn.tree._tree": "Tree",
    "sklearn.utils._metadata_requests": "MetadataRequest MethodMetadataRequest",
    "xgboost": "XGBClassifier XGBRegressor XGBRFClassifier XGBRFRegressor",
}

PATHS = {
    **_OURS,
    **{f"metric {m}": f"cascadekit.metrics.built_in:{m}" for m in _OUR_METRICS.split()},
    **{name: f"{module}:{name}" for name, module in PLAIN_ESTIMATORS.items()},
    **{name: f"{module}:{name}" for module, names in _PLAIN_DATA.items() for name in names.split()},
    **{name: f"{module}:{name}" for module, names in _PARTS.items() for name in names.split()},
    "xgboost.Booster": "xgboost:Booster",
}
"""For each name in a file, `module:attribute`."""
