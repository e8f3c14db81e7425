"""A page made of sections. Whatever is put in it is text, never markup."""

import base64
import io
import os
import warnings
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any, Self

import pandas as pd

from cascadekit.atomic import replacing
from cascadekit.text import display, printable, tabulate

MAX_VECTOR_POINTS = 1000


class Section:
    """A heading and what stands under it. Each method adds a block, and returns the section.

    Args:
        heading: The heading.
    """

    def __init__(self, heading: str) -> None:
        self.heading = printable(heading)
        self.blocks: list[dict[str, Any]] = []

    def text(self, text: str) -> Self:
        """Add a paragraph.

        Args:
            text: Its text.

        Returns:
            This section.
        """
        return self._add("text", text=printable(text))

    def facts(self, facts: Mapping[str, Any]) -> Self:
        """Add a list of names and their values.

        Args:
            facts: The values by name.

        Returns:
            This section.
        """
        shown = [(printable(name), display(value)) for name, value in facts.items()]
        return self._add("facts", facts=shown)

    def table(self, table: pd.DataFrame, caption: str = "", missing: str = "") -> Self:
        """Add a table, with its index if that has a name.

        Args:
            table: The table.
            caption: A line below it.
            missing: What an empty cell shows.

        Returns:
            This section.
        """
        names, rows, numeric = tabulate(table, missing)
        return self._add(
            "table", names=names, rows=rows, numeric=numeric, caption=printable(caption)
        )

    def figure(self, figure: Any, caption: str) -> Self:
        """Add a matplotlib figure, or that of an axes. Neighbouring figures share a line.

        Args:
            figure: The figure or axes.
            caption: A line below it.

        Returns:
            This section.
        """
        picture = base64.b64encode(_svg(figure.figure).encode()).decode()
        return self._add("figure", picture=picture, caption=printable(caption))

    def _add(self, kind: str, **block: Any) -> Self:
        self.blocks.append({"kind": kind} | block)
        return self


class Report:
    """One HTML page that needs no other file, no network and no script.

    Args:
        title: The page's title.
        subtitle: A line below it.
    """

    def __init__(self, title: str, subtitle: str = "") -> None:
        self.title = printable(title)
        self.subtitle = printable(subtitle)
        self.sections: list[Section] = []

    def section(self, heading: str) -> Section:
        """Add a section at the end.

        Args:
            heading: Its heading.

        Returns:
            The section, to be filled.
        """
        self.sections.append(Section(heading))
        return self.sections[-1]

    def html(self) -> str:
        """Return the page. The same content always gives the same text."""
        import jinja2

        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("cascadekit.report", "."),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        return templates.get_template("page.html").render(page=self, version=version("cascadekit"))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page, whole or not at all.

        Args:
            path: The HTML file.
        """
        with replacing(path) as temporary:
            temporary.write_text(self.html(), encoding="utf-8")


def _svg(figure: Any) -> str:
    import matplotlib
    from matplotlib.collections import Collection

    for points in figure.findobj(Collection):
        if len(points.get_offsets()) > MAX_VECTOR_POINTS:
            points.set_rasterized(True)
    buffer = io.StringIO()
    # The browser draws the text, so it shows scripts for which matplotlib has no font.
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "cascadekit"}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(buffer, format="svg", dpi=150, metadata={"Date": None})
    # XML forbids control characters, and one of them would blank the whole picture.
    return "\n".join(map(printable, buffer.getvalue().split("\n")))
