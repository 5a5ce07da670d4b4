"""`neurotab fit`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from neurotab.cli.console import note, say
from neurotab.cli.options import (
    Categorical,
    Ignore,
    Memory,
    Reader,
    TablePath,
    Text,
    Threads,
    Weight,
    column_option,
    reads_tables,
)
from neurotab.errors import NeurotabError

ModelName = Literal[
    "fast", "default", "best", "logistic", "ridge", "net", "trees", "bagging", "boosting"
]


@reads_tables
def fit(
    table: TablePath,
    reader: Reader,
    output: Annotated[str, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    target: Annotated[
        list[str] | None, column_option("What to predict. Repeatable.", "--target", "-t")
    ] = None,
    like: Annotated[
        str | None, Option(metavar="MODEL", help="Take whatever is not given from this model.")
    ] = None,
    model: Annotated[ModelName | None, Option(help="A preset, or one kind of learner.")] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Such as hidden=32,32. Repeatable."),
    ] = None,
    task: Annotated[
        Literal["classification", "regression"] | None,
        Option(help="By default, text, booleans or two values are classes."),
    ] = None,
    loss: Annotated[
        str | None,
        Option(metavar="NAME", help="squared, huber, quantile:0.9, poisson, tweedie:1.5, gamma."),
    ] = None,
    metric: Annotated[
        str | None, Option(metavar="NAME", help="The score that weights the stack, such as auc.")
    ] = None,
    monotone: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN=SIGN", help="1: never fall as it rises; -1: never rise. Repeatable."
        ),
    ] = None,
    exposure: Annotated[str | None, column_option("It multiplies the prediction.")] = None,
    categorical: Categorical = None,
    text: Text = None,
    ignore: Ignore = None,
    weight: Weight = None,
    group: Annotated[str | None, column_option("Hold out its groups whole; not an input.")] = None,
    time: Annotated[str | None, column_option("Score on rows later than those trained on.")] = None,
    gap: Annotated[
        str | None, Option(metavar="LENGTH", help="Between training and scoring, such as 7d.")
    ] = None,
    validation: Annotated[
        str | None, Option(metavar="TABLE", help="Stop and score on this table's rows.")
    ] = None,
    cv: Annotated[
        int | None, Option(min=2, metavar="N", help="The number of folds, or of periods.")
    ] = None,
    class_weight: Annotated[
        Literal["balanced"] | None, Option(help="Give each class the same total weight.")
    ] = None,
    threshold: Annotated[
        float | None, Option(metavar="P", help="Predict the positive class from this probability.")
    ] = None,
    positive: Annotated[
        str | None, Option(metavar="CLASS", help="By default, the second in sorted order.")
    ] = None,
    keep_outliers: Annotated[
        bool, Option("--keep-outliers", help="A repeated, far-out target value is real.")
    ] = False,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="Finish training within this time.")
    ] = None,
    seed: Annotated[
        int | None, Option(min=0, metavar="N", help="For all random choices; 0 by default.")
    ] = None,
    threads: Threads = None,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="Train on this Dask scheduler's workers.")
    ] = None,
    checkpoint: Annotated[
        str | None, Option(metavar="DIR", help="Keep finished networks here, and resume from them.")
    ] = None,
    memory: Memory = None,
    scratch: Annotated[
        str | None, Option(metavar="DIR", help="For a long table's rows; by default, the model's.")
    ] = None,
) -> None:
    """Train a model on a table, and save it."""
    from neurotab.files import check_writable

    if not target and not like:
        raise NeurotabError("Missing option '--target' / '-t'.")
    check_writable(output, [table, validation or table])

    from neurotab.cli.results import show_coefficients, show_fit
    from neurotab.cli.settings import Earlier, directions, make_learner
    from neurotab.data.source import Source
    from neurotab.fitting.fit import fit_model
    from neurotab.fitting.progress import progress_bar
    from neurotab.formats.model_file import save_model
    from neurotab.scheduling.cluster import on_cluster

    earlier = Earlier.of(like) if like else Earlier()
    reader = replace(reader, missing=reader.missing or earlier.missing)
    later = validation and replace(reader, sheet=None).file(validation)
    chosen = earlier.settings_with(
        model=make_learner(model or earlier.settings.model, settings or ()),
        task=task,
        loss=loss,
        metric=metric,
        monotone=monotone and directions(monotone),
        exposure=exposure,
        categorical=categorical,
        text=text,
        ignore=ignore,
        class_weight=class_weight,
        threshold=threshold,
        positive=positive,
        keep_outliers=keep_outliers or None,
        cv=cv,
        time=time,
        gap=gap,
        time_limit=time_limit,
        random_state=seed and seed % 2**32,
    )
    weight, group = earlier.column("sample_weight", weight), earlier.column("groups", group)
    # Beside the model, as the system's temporary folder is often held in memory.
    is_device = Path(output).exists() and not Path(output).is_file()
    with on_cluster(cluster), progress_bar("auto") as on_progress:
        fitted = fit_model(
            Source(reader.file(table), target or earlier.targets, weight, group, later),
            chosen,
            n_jobs=threads or -1,
            checkpoint=checkpoint,
            memory=memory,
            scratch=scratch or (None if is_device else Path(output).parent),
            notify=note,
            on_progress=on_progress,
        ).model
    save_model(fitted, output)  # first, so that a closed pipe does not lose it
    show_fit(fitted)
    if model == "logistic":
        show_coefficients(fitted)
    say("", f"Saved {output}. Training took {fitted.summary.seconds:.2f} s.")
