"""Prints a table from a wheel as JSON records. The arguments are the wheel, the table's path and a pandas query."""

import io
import sys
import zipfile

import pandas

wheel, path, sample = sys.argv[1:]
content = io.BytesIO(zipfile.ZipFile(wheel).read(path))
table = pandas.read_parquet(content) if path.endswith(".parquet") else pandas.read_pickle(content, compression="xz")
(table.query(sample) if sample else table).to_json(sys.stdout, orient="records", date_format="iso")
