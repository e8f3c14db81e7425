"""What commands share, for plugins' commands too. Importing it loads nothing heavy.

A command reports bad input by raising a `cascadekit.CascadeError`: the program prints it as one
line and exits with status 1.
"""

import pkgutil
from typing import TYPE_CHECKING, Any

from cascadekit.atomic import replacing
from cascadekit.cli.support.features import (
    check_unit,
    features_for,
    outside_range,
    read_columns,
)
from cascadekit.cli.support.models import (
    configure,
    load_model,
    recipe_model,
    spec_model,
    table_for,
)
from cascadekit.cli.support.options import (
    INPUT,
    OUTPUT,
    Reading,
    bundle,
    folds_option,
    jobs_option,
    json_option,
    keep_data_option,
    metric_option,
    reading_options,
    report_option,
    seed_option,
    trust_option,
)
from cascadekit.cli.support.terminal import (
    note,
    note_once,
    print_facts,
    print_json,
    print_table,
    progress,
    say,
)
from cascadekit.cli.support.training import (
    Choice,
    TrainingTable,
    choose_features,
    kind_option,
    measured_option,
    training_options,
)
from cascadekit.io.names import find_column, find_columns

if TYPE_CHECKING:
    from cascadekit.io.layout import is_statistic
    from cascadekit.io.sheet import Sheet
    from cascadekit.io.writing import write_table

# These need pandas, so they are imported on first use.
_HEAVY = {
    "Sheet": "sheet",
    "is_statistic": "layout",
    "write_table": "writing",
}


def __getattr__(name: str) -> Any:
    if name not in _HEAVY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"cascadekit.io.{_HEAVY[name]}:{name}")


__all__ = [
    "INPUT",
    "OUTPUT",
    "Choice",
    "Reading",
    "Sheet",
    "TrainingTable",
    "bundle",
    "check_unit",
    "choose_features",
    "configure",
    "features_for",
    "find_column",
    "find_columns",
    "folds_option",
    "is_statistic",
    "jobs_option",
    "json_option",
    "keep_data_option",
    "kind_option",
    "load_model",
    "measured_option",
    "metric_option",
    "note",
    "note_once",
    "outside_range",
    "print_facts",
    "print_json",
    "print_table",
    "progress",
    "read_columns",
    "reading_options",
    "recipe_model",
    "replacing",
    "report_option",
    "say",
    "seed_option",
    "spec_model",
    "table_for",
    "training_options",
    "trust_option",
    "write_table",
]
