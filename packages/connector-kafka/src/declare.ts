import {
  MillraceError,
  type DeclaredTable,
  type StatementContext,
  type TableDeclaration,
} from '@millrace/core';
import { SCHEMA } from './catalog.js';
import { isCatalogOption, readCatalogOptions } from './config/catalog-options.js';
import { STARTUP_KEYS } from './config/startup.js';
import { readTableOptions } from './config/table-options.js';
import { KafkaConnector } from './connector.js';
import { definitionOf, type Definition } from './table/definition.js';

/** Attaches to a topic, and creates it if it is missing and the declaration says what it holds. */
export async function declareTable(
  declaration: TableDeclaration,
  context: StatementContext,
): Promise<DeclaredTable> {
  const { topic = declaration.name, ...options } = declaration.properties;
  const pick = (wanted: (key: string) => boolean): Record<string, string> =>
    Object.fromEntries(Object.entries(options).filter(([key]) => wanted(key)));
  const declared = definitionOf({ ...declaration, properties: pick((key) => !isCatalogOption(key)) });
  const { value } = readTableOptions(topic, declared.properties);
  const connector = new KafkaConnector(readCatalogOptions(pick(isCatalogOption)), (stored) =>
    overlay(stored, declared),
  );
  const table = { schema: SCHEMA, table: topic };
  try {
    if (await connector.getTable(table, context)) return { connector, table };
    if (declared.columns.length === 0 && value.schema === undefined) {
      throw new MillraceError(
        'TABLE_NOT_FOUND',
        `There is no topic ${topic}. List the table's columns to create it.`,
      );
    }
    // Where this job starts is no business of the topic's other readers.
    const properties = pick((key) => !isCatalogOption(key) && !STARTUP_KEYS.includes(key));
    await connector.ddl
      .apply({ kind: 'create-table', name: table, definition: { ...declaration, properties } }, context)
      .catch((error: unknown) => {
        if (!(error instanceof MillraceError) || error.code !== 'ALREADY_EXISTS') throw error;
      });
    return { connector, table };
  } catch (error) {
    await connector.close();
    throw error;
  }
}

/** A declaration with a format of its own owes nothing to the stored definition. */
function overlay(stored: Definition, declared: Definition): Definition {
  const formatOf = ({ properties }: Definition): string | undefined =>
    properties['value.format'] ?? properties.format;
  const isOwnView = ![undefined, formatOf(stored)].includes(formatOf(declared));
  const properties = { ...(isOwnView ? {} : stored.properties), ...declared.properties };
  if (declared.columns.length > 0) return { ...declared, properties, isFixed: true };
  return { ...(isOwnView ? declared : stored), properties };
}
