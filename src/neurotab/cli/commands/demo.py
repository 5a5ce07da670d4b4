"""`neurotab demo`."""

from neurotab.cli.console import say


def demo() -> None:
    """Fit and score a table that ships with scikit-learn."""
    import polars as pl
    from sklearn.datasets import load_breast_cancer
    from sklearn.model_selection import train_test_split

    from neurotab.cli.results import show_fit, show_scores
    from neurotab.estimators.table import TableClassifier

    source = load_breast_cancer()
    table = pl.DataFrame(source.data, source.feature_names.tolist(), orient="row")
    diagnosis = pl.Series("diagnosis", source.target_names[source.target])
    training, test = train_test_split(range(len(table)), stratify=source.target, random_state=0)
    say(f"The Wisconsin breast cancer table, with {len(test)} rows set aside as a test.", "")
    model = TableClassifier().fit(table[training], diagnosis[training]).model_
    show_fit(model)
    say("")
    scores, truth = model.scores(table[test]), model.target.encode(diagnosis[test])
    show_scores(model, "test rows", *model.evaluation().add(scores, truth).results())
    say(
        "",
        f"Training took {model.summary.seconds:.1f} s. With a table of your own:",
        "  neurotab fit customers.csv --target churn -o churn.ntab",
        "  neurotab predict churn.ntab new.csv -o scored.csv",
    )
