"""`MLPClassifier` and `MLPRegressor`: the parameters of scikit-learn's, on our engine."""
