"""`neurotab threshold`."""

from typing import Annotated

from typer import Option

from neurotab.cli.console import say, show_table
from neurotab.cli.options import ModelPath


def threshold(
    model_path: ModelPath,
    precision: Annotated[
        float | None, Option(metavar="SHARE", help="Of the flagged rows, that must be positive.")
    ] = None,
    recall: Annotated[
        float | None, Option(metavar="SHARE", help="Of the positive rows, that must be flagged.")
    ] = None,
    costs: Annotated[
        tuple[float, float] | None,
        Option(metavar="MISS ALARM", help="Of a miss and of a false alarm."),
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="MODEL", help="Save it with the threshold.")
    ] = None,
) -> None:
    """Choose a threshold from a model's held-out rows. Without an aim, list some."""
    from neurotab.formats.model_file import load_model, save_model
    from neurotab.messages import listed
    from neurotab.model.thresholds import TABLE_HEADINGS
    from neurotab.tables.labels import label_of

    model = load_model(model_path)
    points, positive = model.threshold_points(), model.target.classes[model.outputs.positive]
    heading = f"Flagging {listed([label_of(positive)])}, on the held-out rows:"
    if (precision, recall, costs, output) == (None, None, None, None):
        say(heading, "")
        show_table(TABLE_HEADINGS, points.table())
        return
    expected = points.chosen(precision, recall, costs)
    if output is not None:
        from neurotab.fitting.settings import with_rule

        named = model.settings.get("positive") is not None or not model.outputs.positive
        save_model(with_rule(model, expected["threshold"], positive if named else None), output)
    say(heading, "")
    show_table(list(expected), [list(expected.values())])
    say("", f"Saved {output}." if output else "Nothing was saved: -o keeps this threshold.")
