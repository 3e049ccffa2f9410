import { MillraceError } from '@millrace/core';
import type { Fragment } from './script.js';
import { isSymbol, isWord } from './tokenizer.js';

const LONGEST_STATEMENT = 16 * 2 ** 20;
export const DEEPEST_NESTING = 200;
/** From so many rows on, a VALUES list is not handed to DuckDB in one piece. */
export const LONG_VALUES = 100;

export function checkLimits({ sql, tokens }: Fragment): void {
  const refuse = (message: string, offset: number): never => {
    throw new MillraceError('LIMIT_EXCEEDED', message, { position: { sql, offset } });
  };
  const start = tokens[0]?.start ?? 0;
  if ((tokens.at(-1)?.end ?? 0) - start > LONGEST_STATEMENT) {
    refuse(
      `A statement may have at most ${LONGEST_STATEMENT} characters. Pass rows as a table or a file.`,
      start,
    );
  }
  let depth = 0;
  for (const token of tokens) {
    if (token.kind !== 'word' && (token.kind !== 'symbol' || token.text === ',')) continue;
    if (isSymbol(token, ')', ']', '}') || isWord(token, 'END')) depth = Math.max(0, depth - 1);
    else if ((isSymbol(token, '(', '[', '{') || isWord(token, 'CASE')) && ++depth > DEEPEST_NESTING) {
      refuse(`A statement may nest at most ${DEEPEST_NESTING} levels deep`, token.start);
    }
  }
}
