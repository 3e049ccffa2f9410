import {
  displayName,
  flinkName,
  flinkRefusal,
  type FlinkOptions,
  type FlinkPlace,
  type FlinkSecret,
  type FlinkTable,
  type FlinkUse,
} from '@millrace/core';
import type { tree } from '@millrace/engine';
import { Names, pathSql, quote, typeSql } from '../sql/text.js';

type BoundTable = tree.TableRead['bound'];

/** A table under the name that the script gives it. */
export interface JobTable {
  readonly name: string;
  /** What Millrace calls its catalog. */
  readonly owner: string;
  /** What the script calls its Flink catalog, if it is in one. */
  readonly catalog: string;
  readonly flink: FlinkTable;
  /** Further items of its column list. */
  readonly extras: string[];
}

/** One catalog of Millrace's may be several of Flink's, as a warehouse with Paimon and Iceberg tables is. */
export class Catalogs {
  private readonly names = new Names();
  private readonly known = new Map<string, string>();

  constructor() {
    this.names.take('default_catalog');
  }

  nameOf(owner: string, { catalog }: FlinkTable): string {
    if (!catalog) return '';
    const identity = JSON.stringify([owner, catalog.options]);
    if (!this.known.has(identity)) this.known.set(identity, this.names.take(owner));
    return this.known.get(identity)!;
  }
}

/** Gives the text that stands for a secret. */
export type Reveal = (secret: FlinkSecret, owner: string) => string;

export function describeTable({ table, context, label }: BoundTable, use: FlinkUse): FlinkTable {
  if (!table.flink) throw flinkRefusal(`use ${label}: its connector describes no Flink table`);
  const flink = table.flink(use, context);
  const names = flink.columns.map(({ name }) => name);
  const repeated = names.find((name, index) => names.indexOf(name) < index);
  if (repeated !== undefined)
    throw flinkRefusal(`use ${label}: two of its columns would be ${displayName(repeated)}`);
  return flink;
}

export function placeOf({ places, columns }: FlinkTable, column: string): FlinkPlace {
  const place =
    places?.get(column) ?? (columns.some(({ name }) => name === column) ? { paths: [[column]] } : undefined);
  if (!place) throw flinkRefusal(`use the column ${displayName(column)}, which only Millrace has`);
  return place;
}

export function reference({ name, catalog: catalogName, flink: { catalog, options } }: JobTable): string {
  if (!catalog) return flinkName(name);
  const hints = optionList(options, () => {
    throw flinkRefusal('keep a secret in the options of a table of a catalog');
  }).join(', ');
  if (hints.includes('*/')) throw flinkRefusal("take '*/' in the options of a table of a catalog");
  return pathSql([catalogName, catalog.database, catalog.table]) + (hints && ` /*+ OPTIONS(${hints}) */`);
}

export function declaration({ name, owner, catalog, flink, extras }: JobTable, reveal: Reveal): string {
  const block = (lines: readonly string[]): string => `(\n  ${lines.join(',\n  ')}\n)`;
  const options = (given: FlinkOptions): string =>
    block(optionList(given, (secret) => reveal(secret, owner)));
  if (flink.catalog)
    return `CREATE CATALOG IF NOT EXISTS ${flinkName(catalog)} WITH ${options(flink.catalog.options)}`;
  const columns = flink.columns.map(
    ({ name, type, declaredAs, metadata }) =>
      `${flinkName(name)} ${declaredAs ?? typeSql(type)}${metadata ? ` METADATA FROM ${quote(metadata)}` : ''}`,
  );
  const key = flink.primaryKey?.length
    ? [`PRIMARY KEY (${flink.primaryKey.map(flinkName).join(', ')}) NOT ENFORCED`]
    : [];
  return `CREATE TABLE IF NOT EXISTS ${flinkName(name)} ${block([...columns, ...extras, ...key])} WITH ${options(flink.options)}`;
}

function optionList(options: FlinkOptions, reveal: (secret: FlinkSecret) => string): string[] {
  return Object.entries(options).flatMap(([key, value]) =>
    value === undefined
      ? []
      : [`${quote(key)} = ${quote(typeof value === 'string' ? value : reveal(value))}`],
  );
}
