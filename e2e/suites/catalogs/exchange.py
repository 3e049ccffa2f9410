"""Reads Millrace's table through a catalog, appends to it, and makes a table of its own there."""

import json
import sys

import pyarrow as pa
from pyiceberg.catalog import load_catalog

options = json.load(sys.stdin)
catalog = load_catalog("default", **options)
found = catalog.load_table("shop.ours")
rows = sorted(found.scan().to_arrow().to_pylist(), key=lambda row: row["id"])
print(json.dumps({"tables": catalog.list_tables("shop"), "rows": rows}))

found.append(pa.Table.from_pylist([{"id": 9, "n": 90}], found.schema().as_arrow()))
# A Hive metastore would choose a place in its own warehouse.
place = {"location": options["warehouse"] + "/python.db"} if options["type"] == "hive" else {}
catalog.create_namespace("python", place)
own = pa.table({"id": [1, 2], "word": ["one", "two"]})
catalog.create_table("python.theirs", own.schema).append(own)
