"""Formats queries and finds their column lineage with sqlglot, which is what DataHub's dbt connector uses."""

import json
import sys

import sqlglot
from sqlglot.lineage import lineage


def parse(compiled, rendered, schema):
    # sqlglot refuses a schema that has no tables.
    schema = {name: {key: tables for key, tables in database.items() if tables} for name, database in schema.items()}
    columns = {}
    for name, root in lineage(None, rendered, schema=schema, dialect="postgres").items():
        leaves = (node for node in root.walk() if isinstance(node.expression, sqlglot.exp.Table))
        columns[name] = sorted({(leaf.expression.name, leaf.name.split(".")[-1].strip('"')) for leaf in leaves})
    return {"formatted": sqlglot.parse_one(compiled, "postgres").sql("postgres", pretty=True), "columns": columns}


json.dump([parse(**request) for request in json.load(sys.stdin)], sys.stdout)
