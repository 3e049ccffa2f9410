import type { Column, RowKind } from '@millrace/core';
import type { RecordCursor } from '../records/batch.js';
import { ROW_TIME, type MetadataColumn } from '../table/metadata-columns.js';
import { Leaf, PHYSICAL, type LeafType } from './leaf.js';
import type { ParquetField } from './parquet-file.js';
import { BYTES, temporalType, TEXT } from './scalars.js';

export interface MetadataWriter extends ParquetField {
  readonly write: (record: RecordCursor, partition: number, kind: RowKind) => void;
}

const TYPES: Partial<Record<Column['type']['kind'], LeafType>> = {
  integer: { physical: PHYSICAL.int32 },
  bigint: { physical: PHYSICAL.int64 },
  timestamptz: temporalType('timestamp', 3, true),
  string: TEXT,
  binary: BYTES,
};

const KINDS = {
  '+I': Buffer.from('+I'),
  '-U': Buffer.from('-U'),
  '+U': Buffer.from('+U'),
  '-D': Buffer.from('-D'),
};

/** Fills a Parquet column with one of the record's own attributes. */
export function metadataWriter(column: Column): MetadataWriter {
  const { kind } = column.type;
  const leaf = new Leaf(TYPES[kind]!, { definition: 1, repetition: 0 });
  const source = kind === 'timestamptz' ? ROW_TIME : (column as MetadataColumn);
  const write: MetadataWriter['write'] = (record, partition, rowKind) => {
    const value = kind === 'string' ? KINDS[rowKind] : source.read(record, partition, rowKind);
    const isNull = value === null || (kind === 'timestamptz' && record.timestamp < 0);
    leaf.level(isNull ? 0 : 1, 0);
    if (isNull) return;
    if (kind === 'bigint' || kind === 'timestamptz') return leaf.int64(Number(value));
    if (kind === 'integer') return leaf.int32(value as number);
    const bytes = value as Buffer;
    leaf.int32(bytes.length);
    leaf.copy(bytes, 0, bytes.length);
  };
  return { name: column.name, content: leaf, write };
}
