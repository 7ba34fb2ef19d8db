"""Reads one JSON request a line, and answers with the SQL parsed in its dialect and written for DuckDB."""

import json
import sys

import sqlglot

for line in sys.stdin:
    request = json.loads(line)
    try:
        (sql,) = sqlglot.transpile(request["sql"], read=request["dialect"], write="duckdb", unsupported_level=sqlglot.ErrorLevel.RAISE)
        print(json.dumps({"sql": sql}), flush=True)
    except (sqlglot.errors.SqlglotError, ValueError) as error:
        print(json.dumps({"error": str(error)}), flush=True)
