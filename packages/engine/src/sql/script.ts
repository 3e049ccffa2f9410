import { isSymbol, isWord, tokenize, type Token } from './tokenizer.js';

/** Some tokens of a script, such as one statement, or a query inside one. */
export interface Fragment {
  readonly sql: string;
  readonly tokens: readonly Token[];
}

export interface StatementText {
  /** Without its semicolon. */
  readonly text: string;
  readonly offset: number;
  /** A semicolon follows it. */
  readonly terminated: boolean;
}

export function splitScript(
  sql: string,
  all: readonly Token[] = tokenize(sql),
): (Fragment & { readonly terminated: boolean })[] {
  const statements = [];
  let tokens: Token[] = [];
  for (const token of all) {
    if (!isSymbol(token, ';') || isOpenSet(tokens)) tokens.push(token);
    else if (tokens.length > 0) {
      statements.push({ sql, tokens, terminated: true });
      tokens = [];
    }
  }
  if (tokens.length > 0) statements.push({ sql, tokens, terminated: false });
  return statements;
}

const SET_START = ['EXECUTE', 'STATEMENT', 'SET', 'BEGIN'];

/** The index after `EXECUTE STATEMENT SET BEGIN`, which EXPLAIN ANALYZE or `!pipeline` may precede. */
export function bodyOfSet(tokens: readonly Token[]): number | undefined {
  const start = [0, 1, 2].find((at) => SET_START.every((word, index) => isWord(tokens[at + index], word)));
  return start === undefined ? undefined : start + SET_START.length;
}

/** A set ends with an END that stands where a statement could. */
function isOpenSet(tokens: readonly Token[]): boolean {
  const body = bodyOfSet(tokens);
  if (body === undefined) return false;
  return !isWord(tokens.at(-1), 'END') || !(tokens.length === body + 1 || isSymbol(tokens.at(-2), ';'));
}

export function lineOf({ sql, tokens }: Fragment): number {
  return sql.slice(0, tokens[0]!.start).split(/\r\n?|\n/).length;
}

export function textOf({ sql, tokens }: Fragment): string {
  return sql.slice(tokens[0]?.start ?? 0, tokens.at(-1)?.end ?? 0);
}

/**
 * Cuts a script at its semicolons without parsing it, so it never throws.
 *
 * @example
 * splitStatements("SELECT ';'; USE pg").map(({ text }) => text); // ["SELECT ';'", 'USE pg']
 */
export function splitStatements(sql: string): StatementText[] {
  return splitScript(sql).map((statement) => ({
    text: textOf(statement),
    offset: statement.tokens[0]!.start,
    terminated: statement.terminated,
  }));
}
