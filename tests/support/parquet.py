"""Queries Parquet files with DuckDB."""

from pathlib import Path
from typing import Any

import duckdb

from support import ROOT

MANUAL = (ROOT / "docs" / "clusters.md").read_text()
"""The page that has the schema and the example queries."""


def query(folder: Path, sql: str) -> list[tuple[Any, ...]]:
    """The rows of a query on files in `folder`."""
    with duckdb.connect(config={"file_search_path": str(folder), "autoinstall_known_extensions": False}) as database:
        return database.sql(sql).fetchall()
