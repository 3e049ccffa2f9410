import {
  pageOfRows,
  types,
  type Column,
  type Connector,
  type RowKind,
  type TableStream,
} from '@millrace/core';

export type Change = { kind: RowKind; id: number; grp?: string | null; n?: number | null };

const COLUMNS: Column[] = [
  { name: 'id', type: types.integer },
  { name: 'grp', type: types.string, presence: 'has_grp' },
  { name: 'n', type: types.integer },
  { name: 'has_grp', type: types.boolean, hidden: true },
];

/** A test double for a source of changes: the table `log`, whose records are those of the array. */
export function streamDouble(changes: TableStream['changes'], log: readonly Change[]): Connector {
  const stream: TableStream = {
    identity: 'double',
    changes,
    async open({ columns, position = '0' }) {
      let next = Number(position);
      return {
        start: position,
        async next(maxRows) {
          const records = log.slice(next, (next = Math.min(log.length, next + maxRows)));
          const rows = records.map((record: any) => [
            ...columns.map((name) => (name === 'has_grp' ? 'grp' in record : (record[name] ?? null))),
            record.kind,
          ]);
          const end = { position: String(next), caughtUp: next === log.length };
          return { rows: { form: 'pages', pages: [pageOfRows(rows, columns.length + 1)] }, end: () => end };
        },
        close: async () => undefined,
      };
    },
  };
  const table = {
    columns: COLUMNS,
    primaryKey: changes === 'append' ? undefined : ['id'],
    stream,
    scan: () => Promise.reject(new Error('A job scans no stream')),
  };
  return {
    spiVersion: 1,
    name: 'double',
    listSchemas: async () => ['default'],
    listTables: async () => ['log'],
    getTable: async () => table,
  };
}
