"""Self-contained HTML pages of text, tables and figures."""

from cascadekit.report.page import Report, Section

__all__ = ["Report", "Section"]
