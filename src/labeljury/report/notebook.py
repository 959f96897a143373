"""What a notebook shows of a result."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from labeljury.report.templating import render


def summary_html(
    description: str, verdict: str, summary: Mapping[str, Any], first_rows: pl.DataFrame
) -> str:
    rows = [
        [f"{v:.3f}" if isinstance(v, float) else "" if v is None else v for v in row]
        for row in first_rows.rows()
    ]
    values = {"description": description, "header": first_rows.columns, "rows": rows}
    return render("notebook.html", verdict=verdict, summary=summary, **values)
