"""The peer of iceberg.js: pyiceberg's upsert of a Parquet file into a table. Prints its new metadata file."""

import sys

import pyarrow.parquet as pq
from pyiceberg.catalog.sql import SqlCatalog

metadata, changes = sys.argv[1:]
catalog = SqlCatalog("bench", uri="sqlite:///:memory:")
catalog.create_namespace("db")
table = catalog.register_table("db.orders", metadata)
table.upsert(pq.read_table(changes).cast(table.schema().as_arrow()), join_cols=["id"])
print(table.metadata_location, end="")
