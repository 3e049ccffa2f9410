import { yieldIfBusy, type SqlRuntime } from '@millrace/core';
import { quoteString } from '@millrace/duckdb';
import { LONG_VALUES } from '../../sql/limits.js';
import type { Expression, Relation } from '../tree.js';
import { contains, isAggregate, isExpanding, isWindow, mapInOrder } from '../walk.js';
import { nameOf, type Compilation } from './compilation.js';
import { compileAll } from './expressions.js';
import { duckTypeOf, named } from './typed.js';
import { unify } from './unify.js';

/** One statement stores at most so many characters of literals, and so many forms of a column's cells. */
const BATCH_CHARACTERS = 2 ** 18;
const BATCH_FORMS = 100;

/** A text that is the whole cell, or that the cell starts by converting. A column can stand in its place. */
const LEADING_TEXT =
  /^((?:(?:TRY_)?CAST\(|unhex\(|list_transform\(\[)*)'([^']*(?:''[^']*)*)'(?= AS |[)\]]|$)/;
const INTEGER = /^\(?(-?\d+)\)?$/;

/** The SQL of each of a column's cells, and DuckDB's type of them all. */
interface CellColumn {
  readonly cells: readonly string[];
  readonly type: string;
}

/** A query with the rows of a VALUES list. It records the types of their slots. */
export async function compileValues(
  compilation: Compilation,
  { slots, rows }: Extract<Relation, { kind: 'values' }>,
): Promise<string> {
  let isStorable = rows.length >= LONG_VALUES;
  const columns = await mapInOrder(slots, async (slot, index): Promise<CellColumn> => {
    const cells = rows.map((row) => row[index]!);
    isStorable &&= !cells.some((cell) => contains(cell, needsItsPlace));
    const { sql, result } = await unify(compilation, await compileAll(compilation, cells));
    compilation.slots.set(slot, named({ ...result, sql: '' }, nameOf(slot)));
    return { cells: sql, type: duckTypeOf(result) };
  });
  if (isStorable) return `FROM ${await store(compilation.runtime, columns, rows.length)}`;
  return `VALUES ${rows.map((_, row) => `(${columns.map(({ cells }) => cells[row]).join(', ')})`).join(', ')}`;
}

/** Such a part would mean something else in another statement, or in a stored column. */
function needsItsPlace(part: Expression): boolean {
  const { kind } = part;
  if (kind === 'call') return isAggregate(part) || isWindow(part) || isExpanding(part);
  return kind === 'column' || kind === 'subquery' || kind === 'collate';
}

/**
 * DuckDB needs some kilobytes to plan each cell, so a long list goes into a table, a batch at a time. Cells that differ only in
 * their literal have one form, which is planned once.
 */
async function store(runtime: SqlRuntime, columns: readonly CellColumn[], count: number): Promise<string> {
  const table = await runtime.tableName();
  for (let next = 0; next < count;) {
    const statement = next === 0 ? `CREATE TABLE ${table} AS` : `INSERT INTO ${table}`;
    const forms = columns.map(() => new Map<string, string>());
    const rows: string[] = [];
    for (let size = 0; next < count && size < BATCH_CHARACTERS; next++) {
      if (forms.some((ofColumn) => ofColumn.size >= BATCH_FORMS)) break;
      const row = columns.flatMap(({ cells }, index) => {
        const { form, text } = formOf(cells[next]!, `cells[${2 * index + 2}]`);
        const known = forms[index]!;
        if (!known.has(form)) known.set(form, String(known.size));
        return [known.get(form), text];
      });
      rows.push(JSON.stringify(row));
      size += rows.at(-1)!.length;
      await yieldIfBusy();
    }
    const list = columns.map(({ type }, index) => {
      const cases = [...forms[index]!].map(([form, key]) => `WHEN '${key}' THEN CAST(${form} AS ${type})`);
      return `CASE cells[${2 * index + 1}] ${cases.join(' ')} END AS c${index}`;
    });
    const cells = `unnest(from_json(${quoteString(`[${rows.join(',')}]`)}, '[["VARCHAR"]]'))`;
    await runtime.run(`${statement} SELECT ${list.join(', ')} FROM (SELECT ${cells} AS cells)`);
  }
  return table;
}

/** A cell's SQL with `place` for its literal, and that literal's text. */
function formOf(sql: string, place: string): { form: string; text?: string } {
  const [, digits] = INTEGER.exec(sql) ?? [];
  if (digits) return { form: place, text: digits };
  const [start, before, quoted] = LEADING_TEXT.exec(sql) ?? [];
  if (!start) return { form: sql };
  return { form: `${before}${place}${sql.slice(start.length)}`, text: quoted!.replaceAll("''", "'") };
}
