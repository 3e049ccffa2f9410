"""The Python side of peer.ts: serves requests, and converts values by their Arrow types."""

import datetime
import decimal
import json
import math
import sys
import traceback
import uuid

import pyarrow as pa


def serve(operations):
    answers, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        request = json.loads(line)
        try:
            answer = {"result": operations[request.pop("op")](**request)}
        except Exception:
            answer = {"error": traceback.format_exc()}
        print(json.dumps(answer), file=answers, flush=True)


def plain(value):
    if not value.is_valid:
        return None
    kind = value.type
    if pa.types.is_map(kind):
        return [[plain(pair[0]), plain(pair[1])] for pair in value.values]
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return [plain(item) for item in value.values]
    if pa.types.is_struct(kind):
        return {field.name: plain(value[field.name]) for field in kind}
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        zone = "Z" if getattr(kind, "tz", None) else ""
        local = value.cast(pa.timestamp(kind.unit)) if zone else value
        text = local.cast(pa.string()).as_py().replace(" ", "T")
        return (text.rstrip("0").rstrip(".") if "." in text else text) + zone
    native = value.as_py()
    if isinstance(native, bytes):
        return native.hex()
    if isinstance(native, decimal.Decimal):
        return format(native, "f")
    if isinstance(native, float) and not math.isfinite(native):
        return json.dumps(native)
    if pa.types.is_int64(kind) or isinstance(native, (datetime.date, uuid.UUID)):
        return str(native)
    return native


def native(value, kind):
    if value is None:
        return None
    if pa.types.is_map(kind):
        return [(native(key, kind.key_type), native(item, kind.item_type)) for key, item in value]
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return [native(item, kind.value_type) for item in value]
    if pa.types.is_struct(kind):
        return {field.name: native(value.get(field.name), field.type) for field in kind}
    if isinstance(kind, pa.BaseExtensionType):
        return uuid.UUID(value).bytes
    parsers = [
        (pa.types.is_timestamp, datetime.datetime.fromisoformat),
        (pa.types.is_date, datetime.date.fromisoformat),
        (pa.types.is_time, datetime.time.fromisoformat),
        (pa.types.is_decimal, decimal.Decimal),
        (pa.types.is_integer, int),
        (pa.types.is_floating, float),
        (pa.types.is_binary, bytes.fromhex),
        (pa.types.is_large_binary, bytes.fromhex),
    ]
    return next((parse(value) for applies, parse in parsers if applies(kind)), value)


def rows_of(table):
    if table is None:
        return []
    return [{name: plain(table[name][row]) for name in table.column_names} for row in range(table.num_rows)]


def table_of(rows, schema):
    columns = [pa.array([native(row.get(field.name), field.type) for row in rows], field.type) for field in schema]
    return pa.Table.from_arrays(columns, schema=schema)
