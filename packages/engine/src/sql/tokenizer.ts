import { yieldIfBusy } from '@millrace/core';

export interface Token {
  /** `unclosed` is a quote or comment that runs to the end of the text. */
  readonly kind: 'word' | 'quoted' | 'string' | 'number' | 'parameter' | 'symbol' | 'unclosed';
  /** Without its quotes. A parameter's is its name, or its position counted from 1. */
  readonly text: string;
  readonly start: number;
  readonly end: number;
}

const SPACE = /(?:[\s\ufeff]+|--[^\n\r]*)/y;
const WORD = /[A-Za-z_\u0080-\uffff][\w$\u0080-\uffff]*/y;
const NUMBER = /(?:\d[\d_]*\.?[\d_]*|\.\d+)(?:[eE][+-]?\d+)?/y;
const DOLLAR_QUOTE = /\$(?:[A-Za-z_]\w*)?\$/y;
const PARAMETER = /\$(?:\d+|[A-Za-z_]\w*)/y;
const TURN_CHARACTERS = 2 ** 13;
const ESCAPES: Readonly<Record<string, string>> = { n: '\n', r: '\r', t: '\t', b: '\b', f: '\f' };

/** Never throws: what is wrong with a token is for the parser to say. */
export function tokenize(sql: string): Token[] {
  const tokens: Token[] = [];
  readTokens(sql, 0, tokens, Infinity);
  return withPositionalParameters(tokens);
}

/** As `tokenize`, for a text that may be long enough to hold up the event loop. */
export async function tokenizeInTurns(sql: string): Promise<Token[]> {
  const tokens: Token[] = [];
  for (let at = 0; at < sql.length; await yieldIfBusy())
    at = readTokens(sql, at, tokens, at + TURN_CHARACTERS);
  return withPositionalParameters(tokens);
}

/** Adds the tokens that start from `start` and before `stop`, and gives where the next would. */
function readTokens(sql: string, start: number, tokens: Token[], stop: number): number {
  let at = start;
  const match = (pattern: RegExp): string | undefined => {
    pattern.lastIndex = at;
    return pattern.exec(sql)?.[0];
  };
  const push = (kind: Token['kind'], text: string, end: number): void => {
    tokens.push(
      end < 0 ? { kind: 'unclosed', text: '', start: at, end: sql.length } : { kind, text, start: at, end },
    );
    at = end < 0 ? sql.length : end;
  };

  while (at < sql.length && at < stop) {
    const first = sql[at]!;
    let text: string | undefined;
    if ((text = match(SPACE))) at += text.length;
    else if (sql.startsWith('/*', at)) {
      const end = endOfComment(sql, at);
      if (end < 0) push('unclosed', '', end);
      else at = end;
    } else if (first === "'" || first === '"' || first === '`') {
      const end = endOfQuote(sql, at, false);
      push(
        first === "'" ? 'string' : 'quoted',
        sql.slice(at + 1, end - 1).replaceAll(first + first, first),
        end,
      );
    } else if ((first === 'E' || first === 'e') && sql[at + 1] === "'") {
      const end = endOfQuote(sql, at + 1, true);
      push('string', unescape(sql.slice(at + 2, end - 1)), end);
    } else if ((text = match(WORD))) push('word', text, at + text.length);
    else if ((text = match(NUMBER))) push('number', text, at + text.length);
    else if ((text = match(DOLLAR_QUOTE))) {
      const close = sql.indexOf(text, at + text.length);
      push('string', sql.slice(at + text.length, close), close < 0 ? close : close + text.length);
    } else if ((text = match(PARAMETER))) push('parameter', text.slice(1), at + text.length);
    else {
      text = ['::', '=>'].find((pair) => sql.startsWith(pair, at)) ?? first;
      push('symbol', text, at + text.length);
    }
  }
  return at;
}

const KEYWORDS =
  `ALL AND ANY AS ASC AT BETWEEN BOTH BY CASE COLLATE DEFAULT DESC DISTINCT ELSE END ESCAPE EXCEPT FETCH FIRST FOR FROM GLOB
  GROUP GROUPS HAVING ILIKE IN INTERSECT INTERVAL IS LEADING LIKE LIMIT NEXT NOT OF OFFSET ON OR ORDER PLACING QUALIFY RANGE
  RETURNING ROWS SAMPLE SELECT SYMMETRIC THEN TO TRAILING UNION VALUES WHEN WHERE ZONE`.split(/\s+/);

/** A `?` between two operands is the operator of `jsonb`. Any other is a parameter. */
function withPositionalParameters(tokens: Token[]): Token[] {
  const isOperand = (token: Token | undefined, ...symbols: string[]): boolean =>
    token?.kind === 'symbol'
      ? isSymbol(token, ...symbols)
      : token !== undefined && !isWord(token, ...KEYWORDS);
  let position = 0;
  for (let index = 0; index < tokens.length; index++) {
    const token = tokens[index]!;
    if (!isSymbol(token, '?')) continue;
    const [before, after] = [tokens[index - 1], tokens[index + 1]];
    const follows = isOperand(before, ')', ']') || (before?.kind === 'word' && after?.kind === 'string');
    if (!follows || !isOperand(after, '(', '?', '|', '&'))
      tokens[index] = { ...token, kind: 'parameter', text: String(++position) };
  }
  return tokens;
}

function endOfQuote(sql: string, start: number, backslashes: boolean): number {
  for (let at = start + 1; at < sql.length; at++) {
    if (backslashes && sql[at] === '\\') at++;
    else if (sql[at] === sql[start] && sql[++at] !== sql[start]) return at;
  }
  return -1;
}

function endOfComment(sql: string, start: number): number {
  for (let at = start, depth = 0; at < sql.length; at++) {
    if (sql.startsWith('/*', at)) [at, depth] = [at + 1, depth + 1];
    else if (sql.startsWith('*/', at)) {
      if (--depth === 0) return at + 2;
      at++;
    }
  }
  return -1;
}

function unescape(body: string): string {
  const escape =
    /''|\\(?:x([\da-fA-F]{1,2})|u([\da-fA-F]{4})|U(00(?:0[\da-fA-F]|10)[\da-fA-F]{4})|([0-7]{1,3})|(.))/gs;
  return body.replace(
    escape,
    (_, byte?: string, short?: string, long?: string, octal?: string, other = "'") => {
      const hex = byte ?? short ?? long;
      if (hex ?? octal) return String.fromCodePoint(hex ? parseInt(hex, 16) : parseInt(octal!, 8));
      return ESCAPES[other as string] ?? (other as string);
    },
  );
}

export function isWord(token: Token | undefined, ...words: readonly string[]): boolean {
  return token?.kind === 'word' && words.includes(token.text.toUpperCase());
}

export function isSymbol(token: Token | undefined, ...symbols: readonly string[]): boolean {
  return token?.kind === 'symbol' && symbols.includes(token.text);
}
