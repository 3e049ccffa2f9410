"""Reads Millrace's table through a catalog, appends to it, and makes a table of its own there."""

import json
import sys

import pyarrow as pa
from pyiceberg.catalog import load_catalog

catalog = load_catalog("default", **json.load(sys.stdin))
found = catalog.load_table("shop.ours")
rows = sorted(found.scan().to_arrow().to_pylist(), key=lambda row: row["id"])
print(json.dumps({"tables": catalog.list_tables("shop"), "rows": rows}))

found.append(pa.Table.from_pylist([{"id": 9, "n": 90}], found.schema().as_arrow()))
catalog.create_namespace("python")
own = pa.table({"id": [1, 2], "word": ["one", "two"]})
catalog.create_table("python.theirs", own.schema).append(own)
