import type { DuckDBType, DuckDBTypeId } from '@duckdb/node-api';
import { types, type Column, type DataType } from '@millrace/core';
import { driver } from '../driver.js';

const Id = driver.DuckDBTypeId;

const PLAIN: Partial<Record<DuckDBTypeId, DataType>> = {
  [Id.BOOLEAN]: types.boolean,
  [Id.TINYINT]: types.tinyint,
  [Id.SMALLINT]: types.smallint,
  [Id.INTEGER]: types.integer,
  [Id.BIGINT]: types.bigint,
  [Id.UTINYINT]: types.smallint,
  [Id.USMALLINT]: types.integer,
  [Id.UINTEGER]: types.bigint,
  [Id.UBIGINT]: types.decimal(20, 0),
  [Id.HUGEINT]: types.decimal(38, 0),
  [Id.UHUGEINT]: types.decimal(38, 0),
  [Id.BIGNUM]: types.numeric,
  [Id.FLOAT]: types.real,
  [Id.DOUBLE]: types.double,
  [Id.ENUM]: types.string,
  [Id.SQLNULL]: types.string,
  [Id.BLOB]: types.binary,
  [Id.UUID]: types.uuid,
  [Id.DATE]: types.date,
  [Id.TIME]: types.time(),
  [Id.TIME_NS]: types.time(9),
  [Id.TIME_TZ]: types.timetz(),
  [Id.TIMESTAMP_S]: types.timestamp(0),
  [Id.TIMESTAMP_MS]: types.timestamp(3),
  [Id.TIMESTAMP]: types.timestamp(),
  [Id.TIMESTAMP_NS]: types.timestamp(9),
  [Id.TIMESTAMP_TZ]: types.timestamptz(),
  [Id.TIMESTAMP_TZ_NS]: types.timestamptz(9),
};

/** `native` keeps DuckDB's own type, which is not always the storage type of `type`. */
export function columnOf(name: string, type: DuckDBType): Column {
  return { name, type: dataTypeOf(type), native: { system: 'duckdb', type: type.toString() } };
}

function dataTypeOf(type: DuckDBType): DataType {
  switch (type.typeId) {
    case Id.VARCHAR:
      return type.alias === 'JSON' ? types.json : types.string;
    case Id.DECIMAL:
      return types.decimal(type.width, type.scale);
    case Id.LIST:
    case Id.ARRAY:
      return types.array(dataTypeOf(type.valueType));
    case Id.MAP:
      return types.map(dataTypeOf(type.keyType), dataTypeOf(type.valueType));
    case Id.STRUCT:
      return types.row(
        type.entryTypes.map((entry, index) => ({
          name: type.entryNames[index] || `f${index}`,
          type: dataTypeOf(entry),
        })),
      );
    default:
      return PLAIN[type.typeId] ?? { kind: 'opaque', name: type.toString() };
  }
}
