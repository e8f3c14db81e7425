"""`cascadekit export`: a saved model as one ONNX file."""

import json
import warnings
from contextvars import Context
from pathlib import Path

import click

from cascadekit.cli import support


@click.command()
@click.argument("saved", metavar="MODEL", type=support.INPUT)
@click.option(
    "-o",
    "--output",
    type=support.OUTPUT,
    metavar="FILE",
    help="The file to write. By default MODEL, with the suffix .onnx.",
)
@click.option(
    "--check",
    "data",
    type=support.INPUT,
    metavar="FILE",
    help="A table on which to compare the file with Python, besides made-up rows.",
)
@click.option(
    "--tolerance",
    type=click.FloatRange(min=0),
    default=1e-5,
    show_default=True,
    help="The largest difference to accept, as a share of the predictions' spread.",
)
@support.json_option
@support.trust_option
@support.reading_options
def export(
    saved: Path,
    output: Path | None,
    data: Path | None,
    tolerance: float,
    as_json: bool,
    trust: tuple[str, ...],
    reading: support.Reading,
) -> None:
    """Write a saved model as one ONNX file, which predicts without Python.

    The file is first run in ONNX Runtime. Nothing is written unless it predicts as the model does.

    \b
    Examples:
      cascadekit export strength.cascade
      cascadekit export strength.cascade --check planned.csv -o strength.onnx
    """
    import onnx

    from cascadekit import TrainingRowsWarning
    from cascadekit_onnx.export import to_onnx

    output = output or saved.with_suffix(".onnx")
    if output == saved:
        raise click.UsageError(f"{saved} would be overwritten. Name another --output.")
    model = support.load_model(saved, trust)
    X = None if data is None else support.features_for(model, reading.open(data))
    # The result says which stages hold rows, so the warning would repeat it.
    with (
        support.progress("Converting and checking"),
        warnings.catch_warnings(action="ignore", category=TrainingRowsWarning),
    ):
        # In its own context the command line prints every note about a table, and so would tell
        # of the labels that the export makes up.
        exported = Context().run(to_onnx, model, X, tolerance=tolerance)
    with support.replacing(output) as temporary:
        temporary.write_bytes(exported.SerializeToString())

    inputs, outputs = (
        {
            one.name: onnx.TensorProto.DataType.Name(one.type.tensor_type.elem_type).lower()
            for one in values
        }
        for values in (exported.graph.input, exported.graph.output)
    )
    about = {entry.key: json.loads(entry.value) for entry in exported.metadata_props}
    if as_json:
        support.print_json({"output": str(output), "inputs": inputs, "outputs": outputs} | about)
        return
    support.say(f"Wrote {output}.")
    for title, types in {"Inputs": inputs, "Outputs": outputs}.items():
        support.say(f"{title}: {', '.join(f'{name} ({kind})' for name, kind in types.items())}")
    if about["holds_rows"]:
        support.say(f"These stages hold training rows: {', '.join(about['holds_rows'])}")
