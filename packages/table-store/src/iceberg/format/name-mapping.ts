import { messageOf, MillraceError } from '@millrace/core';
import { integer, listOf, objectOf, optional, text, type Shape } from './json-shape.js';

/** Gives field ids to the columns of files that were written without any. */
export type NameMapping = readonly {
  readonly 'field-id'?: number;
  readonly names: readonly string[];
  readonly fields?: NameMapping;
}[];

const MAPPING: Shape<NameMapping> = listOf(
  objectOf({
    'field-id': optional(integer),
    names: listOf(text),
    fields: optional((json, path) => MAPPING(json, path)),
  }),
);

export function parseNameMapping(json: string): NameMapping {
  try {
    return MAPPING(JSON.parse(json), '');
  } catch (cause) {
    throw new MillraceError('CORRUPT_DATA', `The table's name mapping is damaged: ${messageOf(cause)}`, {
      cause,
    });
  }
}

/** Old files keep a column's old name, and files that are added later have the new one. */
export function withMappedName(json: string, id: number, name: string): string {
  const mapping = parseNameMapping(json);
  if (mapping.some(({ names }) => names.includes(name))) return json;
  return JSON.stringify(
    mapping.map((entry) => (entry['field-id'] === id ? { ...entry, names: [...entry.names, name] } : entry)),
  );
}
