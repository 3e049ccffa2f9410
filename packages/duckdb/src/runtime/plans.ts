import type { DuckDBConnection, DuckDBMaterializedResult } from '@duckdb/node-api';
import { holdsRows, withoutRows } from '../sql/held-rows.js';

const MOST_PLANS = 64;

/** For each connection: the queries that it ran lately, with a name for those that are prepared. */
const known = new WeakMap<DuckDBConnection, Map<string, string | undefined>>();
let names = 0;

/** Runs a query. On a few rows planning is nearly all of the cost, so a query that comes again keeps its plan. */
export async function runQuery(connection: DuckDBConnection, sql: string): Promise<DuckDBMaterializedResult> {
  if (!holdsRows(sql) || !/^\s*(SELECT|WITH|FROM)\b/.test(sql)) return connection.run(sql);
  const { query, comments } = withoutRows(sql);
  const plans = known.get(connection) ?? new Map<string, string | undefined>();
  known.set(connection, plans);

  let name = plans.get(query);
  if (plans.has(query) && name === undefined)
    await connection.run(`PREPARE ${(name = `p${++names}`)} AS ${query}`);
  plans.delete(query);
  plans.set(query, name);
  if (plans.size > MOST_PLANS) {
    const [oldest, oldName] = plans.entries().next().value!;
    plans.delete(oldest);
    if (oldName) await connection.run(`DEALLOCATE ${oldName}`);
  }
  return connection.run(name ? `EXECUTE${comments}${name}` : sql);
}
