"""The peers, with the date parts and text features that a skilled user would make for them."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from benchmarks.field.suite import FieldSplit

PEERS = ("catboost", "lightgbm_bagged")


def for_trees(frame: pd.DataFrame) -> pd.DataFrame:
    """Dates as the numbers that a user of trees would make of them, and no gaps in text."""
    columns = {}
    for name, values in frame.items():
        if pd.api.types.is_datetime64_any_dtype(values):
            columns[name] = (values - pd.Timestamp(0)).dt.total_seconds()
            for part in ("dayofyear", "day", "weekday", "hour"):
                columns[f"{name} {part}"] = getattr(values.dt, part).astype(float)
        elif pd.api.types.is_numeric_dtype(values):
            columns[name] = values.astype(float)
        else:
            columns[name] = values.astype(object).fillna("?").astype(str)
    return pd.DataFrame(columns)


class TextFeatures(BaseEstimator):
    """Beside each text column, 16 components of its TF-IDF and an out-of-fold ridge score."""

    def __init__(self, columns: list[str], regression: bool) -> None:
        self.columns, self.regression = columns, regression

    def fit_transform(self, x: pd.DataFrame, y: pd.Series) -> pd.DataFrame:
        targets = np.asarray(y if self.regression else pd.get_dummies(y), float)
        self.steps_, added = {}, {}
        for name in self.columns:
            words = {"ngram_range": (1, 2), "token_pattern": r"\w+"}
            letters = {"ngram_range": (3, 4), "analyzer": "char_wb"}
            options = words if x[name].str.len().mean() > 60 else letters
            counter = TfidfVectorizer(min_df=2, sublinear_tf=True, **options)
            counts, ridge = counter.fit_transform(x[name]), Ridge(2, solver="sparse_cg", tol=0.01)
            parts = TruncatedSVD(16, n_iter=2, random_state=0).fit(counts)
            scores = cross_val_predict(ridge, counts, targets, cv=5)
            added[name] = np.c_[parts.transform(counts), scores]
            self.steps_[name] = counter, parts, ridge.fit(counts, targets)
        return self.joined(x, added)

    def transform(self, x: pd.DataFrame) -> pd.DataFrame:
        added = {}
        for name, (counter, parts, ridge) in self.steps_.items():
            counts = counter.transform(x[name])
            added[name] = np.c_[parts.transform(counts), ridge.predict(counts)]
        return self.joined(x, added)

    def joined(self, x: pd.DataFrame, added: dict[str, Any]) -> pd.DataFrame:
        return x.join([pd.DataFrame(v, x.index).add_prefix(f"{k} ") for k, v in added.items()])


class LightBag(BaseEstimator):
    """Five LightGBM models with sound settings, each stopped on its own fold, averaged."""

    def __init__(self, regression: bool, settings: dict | None = None) -> None:
        self.regression, self.settings = regression, settings

    def coded(self, x: pd.DataFrame) -> pd.DataFrame:
        known = {
            name: pd.Categorical(x[name].where(x[name].isin(levels)), levels)
            for name, levels in self.levels_.items()
        }
        return x.assign(**known).set_axis([f"c{i}" for i in range(x.shape[1])], axis=1)

    def fit(self, x: pd.DataFrame, y: pd.Series, sample_weight: Any = None) -> "LightBag":
        import lightgbm

        self.levels_ = {name: sorted(set(x[name])) for name in x.select_dtypes(exclude="number")}
        x, self.members_ = self.coded(x), []
        kind = lightgbm.LGBMRegressor if self.regression else lightgbm.LGBMClassifier
        folds = (KFold if self.regression else StratifiedKFold)(5, shuffle=True, random_state=0)
        for a, b in folds.split(x, y):
            member = kind(
                n_estimators=1500, learning_rate=0.08, num_leaves=24 if len(x) < 20_000 else 64,
                colsample_bytree=0.6, min_child_samples=10, reg_lambda=3, cat_smooth=20,
                min_data_per_group=30, max_cat_to_onehot=12, n_jobs=1, verbose=-1,
            ).set_params(**(self.settings or {}))  # fmt: skip
            stop = lightgbm.early_stopping(30, verbose=False)
            own = {"eval_set": [(x.iloc[b], y.iloc[b])], "callbacks": [stop]}
            if sample_weight is not None:
                own |= {"sample_weight": sample_weight[a], "eval_sample_weight": [sample_weight[b]]}
            member.fit(x.iloc[a], y.iloc[a], **own)
            self.members_.append(member)
        self.classes_ = np.unique(y)
        return self

    def predict(self, x: pd.DataFrame) -> Any:
        return np.mean([member.predict(self.coded(x)) for member in self.members_], axis=0)

    def predict_proba(self, x: pd.DataFrame) -> Any:
        return np.mean([member.predict_proba(self.coded(x)) for member in self.members_], axis=0)


def build_peer(name: str, split: FieldSplit, **settings: Any) -> Any:
    """`settings` go to LightGBM."""
    regression = split.task == "regression"
    features = FunctionTransformer(for_trees), TextFeatures(split.text, regression)
    if name == "lightgbm_bagged":
        return make_pipeline(*features, LightBag(regression, settings))
    import catboost

    words = for_trees(split.x_train[:9]).select_dtypes(exclude="number")
    model = (catboost.CatBoostRegressor if regression else catboost.CatBoostClassifier)(
        cat_features=list(words), thread_count=1, verbose=0, allow_writing_files=False
    )
    return make_pipeline(*features, model)
