import { MillraceError, type ErrorCode, type SqlPosition } from '@millrace/core';
import type { Fragment } from './script.js';
import { isSymbol, isWord, type Token } from './tokenizer.js';

export interface Identifier {
  readonly text: string;
  readonly quoted: boolean;
  readonly position?: SqlPosition;
  /** What stands before the dot in `SET t.name = …`. */
  readonly qualifier?: Identifier;
}

/** One to three names, or a file's path. */
export interface QualifiedName {
  readonly parts: readonly Identifier[];
  readonly isPath?: boolean;
}

/** Reads a statement's tokens. A phrase such as `IF NOT EXISTS` is its words and symbols with spaces between. */
export class Cursor {
  constructor(
    readonly fragment: Fragment,
    public index = 0,
  ) {}

  get done(): boolean {
    return this.index >= this.fragment.tokens.length;
  }

  get position(): SqlPosition {
    const { sql, tokens } = this.fragment;
    return { sql, offset: this.peek()?.start ?? tokens.at(-1)?.end ?? 0 };
  }

  peek(ahead = 0): Token | undefined {
    return this.fragment.tokens[this.index + ahead];
  }

  sees(...phrases: readonly string[]): boolean {
    const token = this.peek();
    if (token?.kind !== 'word' && token?.kind !== 'symbol') return false;
    const first = token.text.toUpperCase();
    return phrases.some(
      (phrase) =>
        phrase.startsWith(first) &&
        phrase
          .split(' ')
          .every((part, ahead) => isWord(this.peek(ahead), part) || isSymbol(this.peek(ahead), part)),
    );
  }

  /** Passes the first of the phrases that comes next, if any does. */
  accept(...phrases: readonly string[]): boolean {
    const phrase = phrases.find((each) => this.sees(each));
    if (phrase !== undefined) this.index += phrase.split(' ').length;
    return phrase !== undefined;
  }

  expect(...phrases: readonly string[]): void {
    if (!this.accept(...phrases)) throw this.expected(phrases.join(' or '));
  }

  expectEnd(): void {
    if (!this.done) throw this.expected('the end of the statement');
  }

  expected(what: string): MillraceError {
    const token = this.peek();
    // A string is not shown, since it may be a password.
    const shown = token?.kind === 'string' ? 'a string' : `"${token?.text.slice(0, 60)}"`;
    return this.error(`Expected ${what}, but ${token ? `found ${shown}` : 'the statement ends'}`);
  }

  error(message: string, code: ErrorCode = 'SYNTAX_ERROR'): MillraceError {
    return new MillraceError(code, message, { position: this.position });
  }

  identifier(what = 'a name'): Identifier {
    const { position } = this;
    const token = this.peek();
    if ((token?.kind !== 'word' && token?.kind !== 'quoted') || token.text === '') throw this.expected(what);
    this.index++;
    return { text: token.text, quoted: token.kind === 'quoted', position };
  }

  qualifiedName(what = 'a table name'): QualifiedName {
    const { position } = this;
    if (this.peek()?.kind === 'string')
      return { parts: [{ text: this.string(), quoted: true, position }], isPath: true };
    const parts = [this.identifier(what)];
    while (this.accept('.')) parts.push(this.identifier(what));
    if (this.sees('-')) throw this.error('A name with a hyphen needs double quotes, as in "my-table"');
    return { parts };
  }

  string(what = 'a string in single quotes'): string {
    const token = this.peek();
    if (token?.kind !== 'string') throw this.expected(what);
    this.index++;
    return token.text;
  }

  integer(): number {
    const token = this.peek();
    if (token?.kind !== 'number' || !/^\d{1,10}$/.test(token.text)) throw this.expected('a whole number');
    this.index++;
    return Number(token.text);
  }

  list<Item>(item: () => Item): Item[] {
    const items = [item()];
    while (this.accept(',')) items.push(item());
    return items;
  }

  parenthesized<Item>(item: () => Item): Item[] {
    this.expect('(');
    const items = this.list(item);
    if (!this.accept(')')) throw this.expected('a comma or )');
    return items;
  }

  /** The tokens up to one of the phrases, outside brackets and CASE, or up to an unmatched closing bracket. */
  until(what: string, ...stops: readonly string[]): Fragment {
    const start = this.index;
    const open: ('bracket' | 'case')[] = [];
    for (; !this.done; this.index++) {
      const token = this.peek();
      if (token!.kind === 'number' || token!.kind === 'string' || (open.length > 0 && token!.text === ','))
        continue;
      const before = this.peek(-1);
      const isName = isSymbol(before, '.') || (isWord(before, 'AS') && isWord(token, 'CASE', 'END'));
      if (token?.kind === 'word' && this.index > start && isName) continue;
      const partOfOperator = isWord(token, 'FROM') && isWord(before, 'DISTINCT');
      if (open.length === 0 && !partOfOperator && this.sees(...stops)) break;
      if (isSymbol(token, '(', '[', '{')) open.push('bracket');
      else if (isWord(token, 'CASE')) open.push('case');
      else if (isWord(token, 'END') && open.at(-1) === 'case') open.pop();
      else if (isSymbol(token, ')', ']', '}') && !open.pop()) break;
    }
    if (this.index === start) throw this.expected(what);
    return this.since(start);
  }

  since(start: number): Fragment {
    return { sql: this.fragment.sql, tokens: this.fragment.tokens.slice(start, this.index) };
  }
}
