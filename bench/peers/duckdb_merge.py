"""duckdb_merge.py URL FILE MERGE: a MERGE from the view `changes` through DuckDB's postgres extension."""

import sys
from importlib.resources import files
from pathlib import Path

import duckdb

url, file, merge = sys.argv[1:]
extension = next(Path(str(files("duckdb_extension_postgres_scanner"))).rglob("*.duckdb_extension"))
db = duckdb.connect(config={"autoinstall_known_extensions": False})
db.load_extension(str(extension))
db.execute(f"ATTACH '{url}' AS pg (TYPE postgres)")
types = {"id": "BIGINT", "name": "VARCHAR", "amount": "DECIMAL(12, 2)", "closed": "BOOLEAN"}
db.read_csv(file, header=True, columns=types).create_view("changes")
db.execute(merge)
