import { ora } from './errors.js';
import type { Grammar } from './grammar.js';
import { tokensOf } from './tokens.js';

const NAME_BYTES = 30;
const LITERAL_BYTES = 4000;
const IN_LIST = 1000;

/** Refuses what H2 would take and Oracle, at its strictest, would not. */
export async function checkStatement(sql: string, grammar: Grammar | undefined): Promise<void> {
  const tokens = tokensOf(sql);
  for (const token of tokens) {
    const bytes = Buffer.byteLength(token.replace(/^["']|["']$/g, '').replaceAll("''", "'"));
    if (token.startsWith("'")) {
      if (bytes > LITERAL_BYTES) throw ora(1704, 'string literal too long');
    } else if (bytes > NAME_BYTES && !/^\d/.test(token)) throw ora(972, `identifier is too long: ${token}`);
  }
  checkLists(tokens);
  checkMerge(sql);
  const error = await grammar?.syntaxError(sql);
  if (error) throw ora(900, `${error} in ${sql}`);
}

function checkLists(tokens: readonly string[]): void {
  const open: { isList: boolean; items: number }[] = [];
  for (const [index, token] of tokens.entries()) {
    if (token === '(') open.push({ isList: tokens[index - 1] === 'IN', items: 1 });
    if (token === ')') open.pop();
    const list = open.at(-1);
    if (token === ',' && list?.isList && ++list.items > IN_LIST)
      throw ora(1795, 'maximum number of expressions in a list is 1000');
  }
}

function checkMerge(sql: string): void {
  const [, on, assignments] = /^MERGE .* ON \((.*)\) WHEN MATCHED THEN UPDATE SET (.*)$/s.exec(sql) ?? [];
  for (const [column] of assignments?.matchAll(/t\."[^"]*"(?= = )/g) ?? []) {
    if (on!.includes(column))
      throw ora(38104, `Columns referenced in the ON Clause cannot be updated: ${column}`);
  }
}
