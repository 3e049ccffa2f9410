import type { Cursor } from './cursor.js';
import type { Property } from './statements.js';
import { isSymbol } from './tokenizer.js';

/** `('key' = 'value', …)`. */
export function parseProperties(cursor: Cursor): Property[] {
  if (cursor.accept('( )')) return [];
  const keys = new Set<string>();
  return cursor.parenthesized(() => {
    const { index } = cursor;
    const property = parseProperty(cursor);
    if (keys.has(property[0])) {
      cursor.index = index;
      throw cursor.error(`The option '${property[0]}' is given twice`, 'INVALID_CONFIG');
    }
    keys.add(property[0]);
    return property;
  });
}

export function parseProperty(cursor: Cursor): Property {
  const key = parseKey(cursor);
  cursor.expect('=', 'TO');
  const sign = cursor.accept('-') ? '-' : '';
  const token = cursor.peek();
  if (!token || token.kind === 'symbol' || (sign && token.kind !== 'number'))
    throw cursor.expected('a value in single quotes');
  cursor.index++;
  return [key, token.kind === 'parameter' ? { parameter: token.text } : sign + token.text];
}

/** A key may be quoted, or bare with dots and hyphens. */
export function parseKey(cursor: Cursor): string {
  if (cursor.peek()?.kind === 'string') return cursor.string();
  let key = cursor.identifier('a key in single quotes').text;
  while (isSymbol(cursor.peek(), '.', '-')) {
    key += cursor.peek()!.text;
    cursor.index++;
    key += cursor.identifier().text;
  }
  return key;
}
