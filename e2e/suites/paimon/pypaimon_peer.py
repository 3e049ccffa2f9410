"""Serves the requests of peer.ts with pypaimon, on the schema `db` of one warehouse."""

import sys

from peer import native, rows_of, serve, table_of
from pypaimon import CatalogFactory
from pypaimon.schema.data_types import PyarrowFieldParser

catalog = CatalogFactory.create({"warehouse": sys.argv[1]})


def arrow_schema(table):
    return PyarrowFieldParser.from_paimon_schema(table.fields)


def read(table, where=()):
    found = catalog.get_table(f"db.{table}")
    reading = found.new_read_builder()
    builder = reading.new_predicate_builder()
    tests = {"=": builder.equal, "<": builder.less_than, ">=": builder.greater_or_equal}
    schema = arrow_schema(found)
    filters = [tests[operator](column, native(value, schema.field(column).type)) for column, operator, value in where]
    if filters:
        reading = reading.with_filter(builder.and_predicates(filters))
    return rows_of(reading.new_read().to_arrow(reading.new_scan().plan().splits()))


def write(table, rows):
    found = catalog.get_table(f"db.{table}")
    builder = found.new_batch_write_builder()
    writer, commit = builder.new_write(), builder.new_commit()
    writer.write_arrow(table_of(rows, arrow_schema(found)))
    commit.commit(writer.prepare_commit())
    writer.close()
    commit.close()


serve({"read": read, "write": write})
