import { MAX_DECIMAL_PRECISION, types, type Column, type DataType } from '@millrace/core';
import {
  branchNames,
  isNullable,
  valueBranches,
  type AvroSchema,
  type LogicalType,
  type RecordSchema,
  type ScalarSchema,
} from './model.js';

export const DURATION_FIELDS = ['months', 'days', 'milliseconds'] as const;

const BASE_TYPES: Readonly<Record<ScalarSchema['kind'], DataType>> = {
  null: types.string,
  boolean: types.boolean,
  int: types.integer,
  long: types.bigint,
  float: types.real,
  double: types.double,
  bytes: types.binary,
  fixed: types.binary,
  string: types.string,
  enum: types.string,
};

/** The type of the values that the schema decodes to. The README has the table. */
export function dataTypeOf(schema: AvroSchema): DataType {
  switch (schema.kind) {
    case 'record':
      return types.row(schema.fields.map((field) => ({ name: field.name, type: dataTypeOf(field.schema) })));
    case 'array':
      return types.array(dataTypeOf(schema.items));
    case 'map':
      return types.map(dataTypeOf(schema.keys), dataTypeOf(schema.values));
    case 'recursive':
      return types.json;
    case 'union': {
      const branches = valueBranches(schema).map(dataTypeOf);
      if (branches.length < 2) return branches[0] ?? BASE_TYPES.null;
      return types.row(branchNames(schema).map((name, index) => ({ name, type: branches[index]! })));
    }
    default:
      return schema.declared ?? (schema.logical ? logicalDataType(schema.logical) : BASE_TYPES[schema.kind]);
  }
}

export function columnsOf(record: RecordSchema): Column[] {
  return record.fields.map(({ name, schema, attributes: { doc } }) => ({
    name,
    type: dataTypeOf(schema),
    ...(!isNullable(schema) && { notNull: true }),
    ...(typeof doc === 'string' && { comment: doc }),
  }));
}

function logicalDataType(logical: LogicalType): DataType {
  switch (logical.name) {
    case 'decimal': {
      const { precision, scale } = logical;
      return precision > MAX_DECIMAL_PRECISION ? types.numeric : types.decimal(precision, scale);
    }
    case 'big-decimal':
      return types.numeric;
    case 'uuid':
    case 'date':
      return types[logical.name];
    case 'duration':
      return types.row(DURATION_FIELDS.map((name) => ({ name, type: types.bigint })));
    case 'time':
      return types.time(logical.digits);
    case 'timestamp':
      return logical.utc ? types.timestamptz(logical.digits) : types.timestamp(logical.digits);
  }
}
