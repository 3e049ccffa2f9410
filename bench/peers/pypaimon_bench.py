"""Answers each line `write COMMITS COUNT TABLE`, as PaimonBench.java does. pypaimon does not compact."""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pypaimon import CatalogFactory

SCHEMA = pa.schema([pa.field("id", pa.int64(), False), ("n", pa.int64()), ("amount", pa.float64()), ("name", pa.string())])

for line in sys.stdin:
    _, commits, count, location = line.rstrip("\n").split(" ", 3)
    commits, count, path = int(commits), int(count), Path(location)
    table = CatalogFactory.create({"warehouse": str(path.parent.parent)}).get_table(f"default.{path.name}")
    for turn in range(commits):
        ids = (np.arange(count, dtype=np.int64) + turn * count) * 2654435761 % ((count * commits + 1) // 2 + 1)
        names = pc.binary_join_element_wise("name-", pa.array((ids * 131 + turn) % 100003).cast(pa.string()), "")
        columns = [ids, (ids * 7919 + turn * 104729) % 1000003, (ids * 31 + turn) % 100000 / 4, names]
        builder = table.new_batch_write_builder()
        write, commit = builder.new_write(), builder.new_commit()
        write.write_arrow(pa.table(columns, schema=SCHEMA))
        commit.commit(write.prepare_commit())
        write.close()
        commit.close()
    print("done", flush=True)
