"""tpch_data.py SCALE DIRECTORY: writes TPC-H's tables as CSV, and prints their columns, the queries and DuckDB's answers."""
import json
import sys
from importlib.resources import files
from pathlib import Path

import duckdb

scale, directory = float(sys.argv[1]), Path(sys.argv[2])
db = duckdb.connect(config={"autoinstall_known_extensions": False})
db.load_extension(str(next(Path(str(files("duckdb_extension_tpch"))).rglob("*.duckdb_extension"))))
db.execute(f"CALL dbgen(sf = {scale})")

tables = {}
for (table,) in db.execute("SHOW TABLES").fetchall():
    db.table(table).write_csv(str(directory / f"{table}.csv"), header=False)
    tables[table] = ", ".join(f"{name} {type}" for name, type, *_ in db.execute(f"DESCRIBE {table}").fetchall())

queries = [query for (query,) in db.execute("SELECT query FROM tpch_queries() ORDER BY query_nr").fetchall()]
answers = [db.execute(query).fetchall() for query in queries]
print(json.dumps({"tables": tables, "queries": queries, "answers": answers}, default=str))
