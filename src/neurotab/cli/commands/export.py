"""`neurotab export`."""

from typing import Annotated

from typer import Option

from neurotab.cli.console import note
from neurotab.cli.options import ModelPath


def export(
    model_path: ModelPath,
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="The ONNX file to write.")
    ] = "model.onnx",
) -> None:
    """Write a model as an ONNX file, its encoding included."""
    from neurotab.files import check_writable
    from neurotab.formats.model_file import load_model
    from neurotab.formats.onnx import export_model

    check_writable(output, [model_path])
    export_model(load_model(model_path), output)
    note([f"Wrote {output}."])
