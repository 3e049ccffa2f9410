import { listOf, type Merging } from '@millrace/jdbc-base';
import type { MysqlTable } from './catalog/metadata.js';

/** The row id is the primary key. A new staging table has no statistics, so the order of the join is forced. */
export const merging: Merging<MysqlTable> = {
  staged: {
    delete: ({ target, source, on }) => `DELETE t FROM ${source} STRAIGHT_JOIN ${target} ON ${on}`,
    update: ({ target, source, on, assignments }) =>
      `UPDATE ${source} STRAIGHT_JOIN ${target} ON ${on} ` +
      `SET ${assignments.map(({ column, value }) => `t.${column} = ${value}`).join(', ')}`,
  },
  single: {
    insert: ({ table, assignments }) =>
      `INSERT INTO ${table} (${listOf(assignments, 'column')}) VALUES (${listOf(assignments, 'value')})`,
  },
};
