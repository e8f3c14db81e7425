"""scikit-learn's estimators, LightGBM, XGBoost and CatBoost as stages."""
