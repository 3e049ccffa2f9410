import { MillraceError, quoteIdentifier, quoteLiteral, typeName, type SqlPosition } from '@millrace/core';
import { Cursor } from '../../sql/cursor.js';
import { LONG_VALUES } from '../../sql/limits.js';
import { textOf, type Fragment } from '../../sql/script.js';
import { isSymbol, isWord, type Token } from '../../sql/tokenizer.js';
import { readQualifiedInterval, readType } from '../../sql/types.js';
import { jsonOperatorAt } from './json-operators.js';

const NOT_ALIASES =
  'WHERE JOIN INNER LEFT RIGHT FULL CROSS NATURAL SEMI ANTI ASOF ON USING GROUP HAVING ORDER LIMIT OFFSET FETCH UNION EXCEPT INTERSECT QUALIFY WINDOW TABLESAMPLE'.split(
    ' ',
  );

/** Text for DuckDB's parser, made of the user's tokens, that remembers where each came from. */
export class DuckText {
  text = '';
  /** The rows of each long VALUES list, which are not in the text. */
  readonly longValues: Map<string, Fragment> = new Map();
  private bytes = 0;
  private last?: Token;
  private readonly placed: { readonly byte: number; readonly token: Token }[] = [];

  constructor(private readonly sql: string) {}

  /** Adds text of our own. */
  glue(text: string): this {
    this.append(` ${text}`);
    this.last = undefined;
    return this;
  }

  /** Adds the user's tokens, and respells what DuckDB's grammar lacks. */
  add(fragment: Fragment): this {
    const cursor = new Cursor(fragment);
    const calls: (Token | undefined)[] = [];
    while (!cursor.done) {
      const token = cursor.peek()!;
      if (cursor.sees('FOR VERSION AS OF', 'FOR TIMESTAMP AS OF', 'FOR SYSTEM_TIME AS OF')) {
        this.addVersion(cursor);
        continue;
      }
      if (cursor.sees('TABLE ( TUMBLE (', 'TABLE ( HOP (', 'TABLE ( CUMULATE (', 'TABLE ( SESSION (')) {
        this.addTumble(cursor);
        continue;
      }
      if (seesOnly(cursor)) {
        this.addOnly(cursor);
        continue;
      }
      if (this.addLongValues(cursor)) continue;
      const operator = jsonOperatorAt(cursor, calls.at(-1));
      if (operator) {
        this.last = undefined;
        this.place(token, `${operator.standIn} `);
        cursor.index += operator.length;
        continue;
      }
      if (isSymbol(token, '(', '[')) calls.push(isSymbol(token, '(') ? cursor.peek(-1) : undefined);
      else if (isSymbol(token, ')', ']')) calls.pop();
      this.place(token, this.spell(token, cursor));
      cursor.index++;
      if (isSymbol(token, '::') || (isWord(token, 'AS') && isWord(calls.at(-1), 'CAST', 'TRY_CAST')))
        this.addType(cursor);
    }
    this.last = undefined;
    return this;
  }

  /** The token at a byte offset of the text, or the one that is `ahead` of it. */
  tokenAt(byte: number, ahead = 0): Token | undefined {
    let [low, high] = [0, this.placed.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.placed[middle]!.byte < byte) low = middle + 1;
      else high = middle;
    }
    return this.placed[low + ahead]?.token;
  }

  positionAt(byte: number): SqlPosition | undefined {
    // DuckDB's mark for "nowhere" is the greatest integer.
    if (!(byte <= this.bytes)) return undefined;
    return { sql: this.sql, offset: this.tokenAt(byte)?.start ?? this.placed.at(-1)?.token.end ?? 0 };
  }

  private spell(token: Token, cursor: Cursor): string {
    if (token.text.includes('\0') || !token.text.isWellFormed()) {
      throw cursor.error(
        'SQL text cannot hold a NUL character or half of a surrogate pair. Pass such a value as a parameter.',
      );
    }
    if (token.kind === 'parameter') return `$p_${token.text}`;
    if (token.kind === 'string') return quoteLiteral(token.text);
    if (token.kind === 'quoted') return quoteIdentifier(token.text);
    const next = cursor.peek(1);
    if (token.kind === 'number' && next?.kind === 'word' && next.start === token.end) {
      throw cursor.error(`${token.text}${next.text} is neither a number nor a name`);
    }
    return isWord(token, 'DEFAULT') && isSymbol(next, '.') ? quoteIdentifier(token.text) : token.text;
  }

  /** A long VALUES list travels as one row, with a parameter that is its key in `longValues`. */
  private addLongValues(cursor: Cursor): boolean {
    const word = cursor.peek()!;
    if (!isWord(word, 'VALUES')) return false;
    const { end, count } = rowsAt(cursor.fragment.tokens, cursor.index + 1);
    if (count < LONG_VALUES) return false;
    const [start, key] = [cursor.index + 1, `values_${this.longValues.size}`];
    cursor.index = end;
    this.longValues.set(key, cursor.since(start));
    this.place(word, word.text);
    this.glue(`($${key})`);
    return true;
  }

  /** One of our types travels as a quoted name. Any other is left for DuckDB to read. */
  private addType(cursor: Cursor): void {
    const ahead = new Cursor(cursor.fragment, cursor.index);
    const interval = readQualifiedInterval(ahead);
    if (interval) {
      this.place(cursor.peek()!, quoteIdentifier(interval));
      cursor.index = ahead.index;
      return;
    }
    try {
      const type = readType(ahead);
      const written = ahead.since(cursor.index);
      // JSONB has no name of its own among our types.
      const name = written.tokens.some((token) => isWord(token, 'JSONB')) ? textOf(written) : typeName(type);
      this.place(cursor.peek()!, quoteIdentifier(name));
      cursor.index = ahead.index;
    } catch (error) {
      if (!(error instanceof MillraceError) || ahead.index > cursor.index) throw error;
    }
  }

  /** `t FOR VERSION AS OF 3 x` is DuckDB's `t x AT (VERSION => 3)`. */
  private addVersion(cursor: Cursor): void {
    const unit = isWord(cursor.peek(1), 'VERSION') ? 'VERSION' : 'TIMESTAMP';
    cursor.index += 4;
    const start = cursor.index;
    do skipOperand(cursor);
    while (cursor.accept('+', '-'));
    const operand = cursor.since(start);
    const aliasStart = cursor.index;
    const kind = cursor.peek()?.kind;
    if (cursor.accept('AS') || kind === 'quoted' || (kind === 'word' && !cursor.sees(...NOT_ALIASES)))
      cursor.identifier('an alias');
    this.add(cursor.since(aliasStart)).glue(`AT (${unit} =>`).add(operand).glue(')');
  }

  /** `ONLY t` and `ONLY (t)` travel as the name `"ONLY".t`. */
  private addOnly(cursor: Cursor): void {
    // DuckDB gives the name after TABLE no location, and `FROM t` is the same query.
    if (cursor.accept('TABLE')) this.glue('FROM');
    const only = cursor.peek()!;
    cursor.expect('ONLY');
    const opened = cursor.accept('(');
    const start = cursor.index;
    cursor.qualifiedName();
    this.place(only, '"ONLY"');
    this.place(only, '.');
    this.add(cursor.since(start));
    if (opened) cursor.expect(')');
  }

  /** `TABLE(TUMBLE(TABLE t, DESCRIPTOR(c), width))` travels as `TUMBLE((FROM t), c, width)`. */
  private addTumble(cursor: Cursor): void {
    cursor.expect('TABLE (');
    const name = cursor.peek()!;
    if (!isWord(name, 'TUMBLE'))
      throw cursor.error(
        `${name.text.toUpperCase()} windows are not supported, only TUMBLE`,
        'NOT_SUPPORTED',
      );
    const part = (before: string, read: () => unknown): Fragment => {
      cursor.expect(before);
      const start = cursor.index;
      read();
      return cursor.since(start);
    };
    cursor.expect('TUMBLE (');
    const table = part('TABLE', () => cursor.qualifiedName());
    cursor.expect(',');
    const column = part('DESCRIPTOR (', () => cursor.identifier('a column'));
    cursor.expect(')');
    const width = part(',', () => cursor.until('an interval', ','));
    if (cursor.sees(',')) throw cursor.error('An offset of TUMBLE is not supported', 'NOT_SUPPORTED');
    cursor.expect(') )');
    this.place(name, name.text);
    this.glue('((FROM').add(table).glue('),').add(column).glue(',').add(width).glue(')');
  }

  private place(token: Token, text: string): void {
    if (this.last?.end !== token.start) this.append(' ');
    this.placed.push({ byte: this.bytes, token });
    this.append(text);
    this.last = token;
  }

  private append(text: string): void {
    this.text += text;
    this.bytes += Buffer.byteLength(text);
  }
}

/** How many rows in parentheses, with commas between them, begin at `start`, and where they end. */
function rowsAt(tokens: readonly Token[], start: number): { end: number; count: number } {
  let [end, count] = [start, 0];
  for (let at = start; isSymbol(tokens[at], '('); at++) {
    for (let depth = 0; at < tokens.length;) {
      const { kind, text } = tokens[at++]!;
      if (kind === 'symbol' && text === '(') depth++;
      else if (kind === 'symbol' && text === ')' && --depth === 0) break;
    }
    [end, count] = [at, count + 1];
    if (!isSymbol(tokens[at], ',')) break;
  }
  return { end, count };
}

/** The word is reserved, and also ends `FETCH FIRST 1 ROW ONLY`. */
function seesOnly(cursor: Cursor): boolean {
  if (!isWord(cursor.peek(), 'ONLY')) return isWord(cursor.peek(), 'TABLE') && isWord(cursor.peek(1), 'ONLY');
  const [before, next] = [cursor.peek(-1), cursor.peek(1)];
  const startsTable = !before || isWord(before, 'FROM', 'JOIN') || isSymbol(before, ',', '(');
  return startsTable && (next?.kind === 'word' || next?.kind === 'quoted' || isSymbol(next, '('));
}

function skipOperand(cursor: Cursor): void {
  if (cursor.accept('INTERVAL')) {
    const hasUnit = cursor.peek()?.kind === 'string' && /[a-z]/i.test(cursor.peek()!.text);
    cursor.index += hasUnit ? 1 : 2;
    return;
  }
  cursor.accept('TIMESTAMP WITH TIME ZONE', 'TIMESTAMPTZ', 'TIMESTAMP', 'DATE');
  if (cursor.done) throw cursor.expected('a version');
  if (!cursor.sees('(')) cursor.index++;
  if (cursor.accept('(')) {
    if (!cursor.sees(')')) cursor.until('a value');
    cursor.expect(')');
  }
  if (cursor.accept('::')) readType(cursor);
}
