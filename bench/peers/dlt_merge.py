"""dlt_merge.py URL SCHEMA TABLE FILE DIRECTORY: the customers' merge by dlt's fast path, Arrow in and COPY out."""

import os
import sys

os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"

import dlt
import pyarrow as pa
from pyarrow import csv

url, schema, table, file, directory = sys.argv[1:]
types = {"id": pa.int64(), "name": pa.string(), "balance": pa.decimal128(12, 2), "closed": pa.bool_()}


@dlt.resource(
    name=table,
    primary_key="id",
    write_disposition="merge",
    columns={"closed": {"hard_delete": True}},
)
def changes():
    yield csv.read_csv(file, convert_options=csv.ConvertOptions(column_types=types))


destination = dlt.destinations.postgres(url.replace("postgres://", "postgresql://", 1))
pipeline = dlt.pipeline("customers", pipelines_dir=directory, destination=destination, dataset_name=schema)
pipeline.run(changes(), loader_file_format="csv")
