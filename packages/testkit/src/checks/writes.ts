import type { WriteCounts } from '@millrace/core';
import type { Capability } from '../capabilities.js';
import { expectLines } from '../harness/expect.js';
import { STANDARD, withClause, type TestRows } from '../harness/tables.js';
import type { Trial } from '../harness/trial.js';

/** A statement whose effect shows if it is applied twice or in part. */
export interface SampleWrite {
  readonly name: string;
  readonly capability: Capability;
  readonly counts: Partial<WriteCounts>;
  readonly after: readonly string[];
  sql(target: string, source: string, properties: string): string;
}

const TARGET_ROWS: TestRows = [
  [1, 'a', 10],
  [2, 'b', 20],
  [3, 'c', 30],
];
const SOURCE_ROWS: TestRows = [
  [1, 'x', 1],
  [2, 'gone', 2],
  [4, 'y', 4],
  [5, 'z', 5],
];
const BEFORE = ["1, 'a', 10", "2, 'b', 20", "3, 'c', 30"];

export const INSERT: SampleWrite = {
  name: 'INSERT',
  capability: 'insert',
  sql: (target, source) => `INSERT INTO ${target} SELECT * FROM ${source} WHERE id > 3`,
  counts: { inserted: 2 },
  after: [...BEFORE, "4, 'y', 4", "5, 'z', 5"],
};

export const UPDATE: SampleWrite = {
  name: 'UPDATE',
  capability: 'update',
  sql: (target, source) => `UPDATE ${target} SET n = n + 1 WHERE id IN (SELECT id FROM ${source})`,
  counts: { updated: 2 },
  after: ["1, 'a', 11", "2, 'b', 21", "3, 'c', 30"],
};

export const DELETE: SampleWrite = {
  name: 'DELETE',
  capability: 'delete',
  sql: (target, source) => `DELETE FROM ${target} WHERE id IN (SELECT id FROM ${source})`,
  counts: { deleted: 2 },
  after: ["3, 'c', 30"],
};

export const MERGE: SampleWrite = {
  name: 'MERGE',
  capability: 'merge',
  sql: (target, source) => `MERGE INTO ${target} t USING ${source} s ON t.id = s.id
    WHEN MATCHED AND s.name = 'gone' THEN DELETE
    WHEN MATCHED THEN UPDATE SET n = t.n + s.n
    WHEN NOT MATCHED THEN INSERT (id, name, n) VALUES (s.id, s.name, s.n)`,
  counts: { inserted: 2, updated: 1, deleted: 1 },
  after: ["1, 'a', 11", "3, 'c', 30", "4, 'y', 4", "5, 'z', 5"],
};

export const CREATE_TABLE_AS: SampleWrite = {
  name: 'CREATE TABLE AS',
  capability: 'create-table-as',
  sql: (target, source, properties) =>
    `CREATE TABLE ${target} (PRIMARY KEY (id) NOT ENFORCED) ${properties} AS SELECT * FROM ${source} WHERE id > 3`,
  counts: { inserted: 2 },
  after: ["4, 'y', 4", "5, 'z', 5"],
};

/** These two are simple enough for a connector to run remotely. */
export const PLAIN_UPDATE: SampleWrite = {
  name: 'a plain UPDATE',
  capability: 'update',
  sql: (target) => `UPDATE ${target} SET n = 0 WHERE n = 20`,
  counts: { updated: 1 },
  after: ["1, 'a', 10", "2, 'b', 0", "3, 'c', 30"],
};

export const PLAIN_DELETE: SampleWrite = {
  name: 'a plain DELETE',
  capability: 'delete',
  sql: (target) => `DELETE FROM ${target} WHERE id < 3`,
  counts: { deleted: 2 },
  after: ["3, 'c', 30"],
};

export const STAGED_WRITES: readonly SampleWrite[] = [INSERT, UPDATE, DELETE, MERGE, CREATE_TABLE_AS];
export const ALL_WRITES: readonly SampleWrite[] = [...STAGED_WRITES, PLAIN_UPDATE, PLAIN_DELETE];

export interface PreparedWrite {
  readonly target: string;
  readonly sql: string;
  readonly expectApplied: () => Promise<void>;
  readonly expectUntouched: () => Promise<void>;
}

export async function prepareWrite(trial: Trial, write: SampleWrite): Promise<PreparedWrite> {
  const { rig } = trial;
  const creates = write === CREATE_TABLE_AS;
  const target = creates ? rig.reserveTable() : await rig.makeTable(STANDARD, TARGET_ROWS);
  const source = rig.given.add(STANDARD.columns, SOURCE_ROWS);
  return {
    target,
    sql: write.sql(target, source, withClause(rig.subject.tableProperties)),
    expectApplied: () => trial.expectTable(target, write.after),
    expectUntouched: () =>
      creates
        ? trial.expectFailure(`SELECT * FROM ${target}`, 'TABLE_NOT_FOUND')
        : trial.expectTable(target, BEFORE),
  };
}

/** Fails if `work` leaves a table in the schema, other than `target`. */
export async function leavingNoTables(
  trial: Trial,
  target: string,
  work: () => Promise<void>,
): Promise<void> {
  const before = await trial.rig.listTables();
  await work();
  const added = (await trial.rig.listTables()).filter(
    (name) => !before.includes(name) && !target.endsWith(`.${name}`),
  );
  expectLines('Tables that were left behind', added, []);
}
