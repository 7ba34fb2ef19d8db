"""Reads one JSON request a line, and answers with the SQL parsed in its dialect and written for DuckDB."""

import json
import sys

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.scope import traverse_scope


def as_bigquery_reads(sql):
    """Applies the rules of BigQuery that the transpiler does not."""
    tree = sqlglot.parse_one(sql, read="bigquery")
    for scope in traverse_scope(tree):
        sources = {name.lower() for name in scope.selected_sources}
        for column in scope.columns:
            if not column.table and column.name.lower() in sources:
                raise ValueError(f"{column.name} is a whole row")
    return sql.replace("SAFE.PARSE_DATE(", "safe_parse_date(")


for line in sys.stdin:
    request = json.loads(line)
    try:
        sql = as_bigquery_reads(request["sql"]) if request["dialect"] == "bigquery" else request["sql"]
        (sql,) = sqlglot.transpile(sql, read=request["dialect"], write="duckdb", unsupported_level=sqlglot.ErrorLevel.RAISE)
        print(json.dumps({"sql": sql}), flush=True)
    except (sqlglot.errors.SqlglotError, ValueError) as error:
        print(json.dumps({"error": str(error)}), flush=True)
