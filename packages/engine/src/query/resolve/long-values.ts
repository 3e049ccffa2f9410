// DuckDB's parser and its tree as JSON cost some kilobytes for each cell of a VALUES list. So a long list is kept out of the
// text that it is given. Plain literals are read here, and it gets the other cells a few at a time.
import { yieldIfBusy } from '@millrace/core';
import { Cursor } from '../../sql/cursor.js';
import type { Fragment } from '../../sql/script.js';
import { isSymbol, isWord } from '../../sql/tokenizer.js';
import { booleanOf, NULL } from '../build.js';
import type { Expression } from '../tree.js';
import { mapInOrder } from '../walk.js';
import { parseQueries } from './duck-parser.js';
import type { DuckSelect } from './duck-syntax.js';
import { DuckText } from './duck-text.js';
import { resolveExpression } from './expressions.js';
import { Resolver, type ResolveHost } from './resolver.js';
import type { NameScope } from './scope.js';

const CELLS_AT_ONCE = 250;

export const UNEVEN_ROWS = 'The rows of VALUES must be of one length';

/** A row of VALUES. A cell that is DEFAULT is undefined. */
export type ValuesRow = (Expression | undefined)[];

/** `list` is the rows, each in its parentheses. */
export async function resolveLongValues(
  host: ResolveHost,
  list: Fragment,
  scope: NameScope,
): Promise<ValuesRow[]> {
  const cursor = new Cursor(list);
  const rows: ValuesRow[] = [];
  let pending: { row: ValuesRow; index: number; cell: Fragment }[] = [];
  const resolvePending = async (): Promise<void> => {
    const cells = pending.map(({ cell }) => cell);
    const expressions = await resolveByDuckDb(host, cells, scope);
    pending.forEach(({ row, index }, at) => (row[index] = expressions[at]));
    pending = [];
  };
  do {
    const start = cursor.index;
    const row: ValuesRow = [];
    cursor.expect('(');
    do {
      const cell = cursor.until('a value', ',');
      const isDefault = cell.tokens.length === 1 && isWord(cell.tokens[0], 'DEFAULT');
      const literal = literalOf(host, cell);
      if (!literal && !isDefault) pending.push({ row, index: row.length, cell });
      row.push(literal);
    } while (cursor.accept(',') && !cursor.sees(')'));
    cursor.expect(')');
    if (row.length !== (rows[0] ?? row).length)
      throw new Cursor(list, start + 1).error(UNEVEN_ROWS, 'INVALID_STATEMENT');
    rows.push(row);
    await (pending.length >= CELLS_AT_ONCE ? resolvePending() : yieldIfBusy());
  } while (cursor.accept(','));
  if (pending.length > 0) await resolvePending();
  return rows;
}

function literalOf(host: ResolveHost, { sql, tokens }: Fragment): Expression | undefined {
  const token = tokens.at(-1)!;
  const { kind, text } = token;
  const sign = tokens.length === 2 && kind === 'number' && isSymbol(tokens[0], '-') ? '-' : '';
  if (tokens.length > 1 && !sign) return undefined;
  const position = { sql, offset: tokens[0]!.start };
  if (kind === 'number' && /^\d+(\.\d+)?$/.test(text)) return { kind, text: sign + text, position };
  if (kind === 'string' && !text.includes('\0') && text.isWellFormed()) return { kind, text, position };
  if (kind === 'parameter') return { ...host.parameter(text, position), position };
  if (isWord(token, 'TRUE', 'FALSE')) return { ...booleanOf(isWord(token, 'TRUE')), position };
  return isWord(token, 'NULL') ? NULL : undefined;
}

async function resolveByDuckDb(
  host: ResolveHost,
  cells: readonly Fragment[],
  scope: NameScope,
): Promise<Expression[]> {
  const text = new DuckText(cells[0]!.sql).glue('VALUES');
  for (const [index, cell] of cells.entries())
    text
      .glue(index === 0 ? '(' : ', (')
      .add(cell)
      .glue(')');
  const [{ from_table: list }] = (await parseQueries(text, host.runtime)) as readonly [DuckSelect];
  const resolver = new Resolver(host, text);
  const rows = list.type === 'EXPRESSION_LIST' ? list.values : [];
  return mapInOrder(rows, ([node]) => resolveExpression(resolver, node!, scope));
}
