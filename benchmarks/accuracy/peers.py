"""The peers, each at its defaults."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from benchmarks.accuracy.suite import Split

PEERS = ("catboost", "catboost_bagged", "lightgbm", "realmlp", "sklearn_mlp")


class FoldBag(BaseEstimator):
    """Five CatBoost models, each stopped on its own fold, averaged: as leaderboards run it."""

    def __init__(self, member: Any, regression: bool) -> None:
        self.member, self.regression = member, regression

    def fit(self, x: pd.DataFrame, y: pd.Series) -> "FoldBag":
        folds = (KFold if self.regression else StratifiedKFold)(5, shuffle=True, random_state=0)
        self.members_ = [
            self.member.copy().fit(
                x.iloc[a], y.iloc[a], eval_set=(x.iloc[b], y.iloc[b]), early_stopping_rounds=50
            )
            for a, b in folds.split(x, y)
        ]
        self.classes_ = self.members_[0].classes_
        return self

    def predict(self, x: pd.DataFrame) -> Any:
        return np.mean([member.predict(x) for member in self.members_], axis=0)

    def predict_proba(self, x: pd.DataFrame) -> Any:
        return np.mean([member.predict_proba(x) for member in self.members_], axis=0)


def build_peer(peer: str, split: Split, threads: int = 1) -> Any:
    """A peer at its defaults, behind the least preprocessing that it needs to run."""
    x = split.x_train
    numeric = list(x.select_dtypes("number"))
    text = [c for c in x if c not in numeric]
    regression = split.task == "regression"
    levels = {c: sorted(set(x[c].astype(object).fillna("?").astype(str))) for c in text}

    def as_text(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.assign(**{c: frame[c].astype(object).fillna("?").astype(str) for c in text})

    def as_category(frame: pd.DataFrame) -> pd.DataFrame:
        frame = as_text(frame)
        known = {c: frame[c].where(frame[c].isin(levels[c])) for c in text}
        return frame.assign(**{c: pd.Categorical(known[c], levels[c]) for c in text})

    def filled(frame: pd.DataFrame) -> pd.DataFrame:
        return as_category(frame).astype(dict.fromkeys(numeric, float)).fillna(x[numeric].median())

    if peer == "sklearn_mlp":
        from sklearn.neural_network import MLPClassifier, MLPRegressor

        columns = make_column_transformer(
            (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numeric),
            (OneHotEncoder(handle_unknown="ignore", max_categories=100, sparse_output=False), text),
        )
        model = (
            TransformedTargetRegressor(MLPRegressor(random_state=0), transformer=StandardScaler())
            if regression
            else MLPClassifier(random_state=0)
        )
        return make_pipeline(FunctionTransformer(as_text), columns, model)
    if peer == "lightgbm":
        from lightgbm import LGBMClassifier, LGBMRegressor

        kind = LGBMRegressor if regression else LGBMClassifier
        model = kind(n_jobs=threads, verbose=-1, random_state=0)
        return make_pipeline(FunctionTransformer(as_category), model)
    if peer in ("catboost", "catboost_bagged"):
        from catboost import CatBoostClassifier, CatBoostRegressor

        kind = CatBoostRegressor if regression else CatBoostClassifier
        model = kind(thread_count=threads, verbose=0, cat_features=text, allow_writing_files=False)
        if peer == "catboost_bagged":
            model = FoldBag(model.set_params(iterations=10_000, learning_rate=0.05), regression)
        return make_pipeline(FunctionTransformer(as_text), model)

    import pytabkit

    options = {"device": "cpu", "n_threads": threads, "random_state": 0}
    if regression:
        model = pytabkit.RealMLP_TD_Regressor(**options)
    else:  # its authors advise turning label smoothing off when AUC or log loss is the measure
        options |= {"val_metric_name": "cross_entropy", "use_ls": False}
        model = pytabkit.RealMLP_TD_Classifier(**options)
    return make_pipeline(FunctionTransformer(filled), model)
