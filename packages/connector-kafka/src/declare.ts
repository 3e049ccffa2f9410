import {
  MillraceError,
  type DeclaredTable,
  type StatementContext,
  type Table,
  type TableDeclaration,
  type TableName,
} from '@millrace/core';
import { SCHEMA } from './catalog.js';
import type { Topic } from './client/cluster.js';
import { isCatalogOption, readCatalogOptions, type CatalogOptions } from './config/catalog-options.js';
import { STARTUP_KEYS } from './config/startup.js';
import { readTableOptions } from './config/table-options.js';
import { KafkaConnector } from './connector.js';
import { openTable } from './open-table.js';
import { definitionOf, NO_DEFINITION, type Definition } from './table/definition.js';

/** Attaches to a topic, and creates it if it is missing and the declaration says what it holds. */
export async function declareTable(
  declaration: TableDeclaration,
  context: StatementContext,
): Promise<DeclaredTable> {
  const { topic = declaration.name, ...options } = declaration.properties;
  const pick = (wanted: (key: string) => boolean): Record<string, string> =>
    Object.fromEntries(Object.entries(options).filter(([key]) => wanted(key)));
  const declared = definitionOf({ ...declaration, properties: pick((key) => !isCatalogOption(key)) });
  readTableOptions(topic, declared.properties);
  const connector = new DeclaredTopic(readCatalogOptions(pick(isCatalogOption)), declared);
  const table = { schema: SCHEMA, table: topic };
  try {
    if (await connector.getTable(table, context)) return { connector, table };
    if (!describesTopic(declared)) {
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

function describesTopic({ columns, properties }: Definition): boolean {
  return columns.length > 0 || 'schema' in properties || 'value.schema' in properties;
}

class DeclaredTopic extends KafkaConnector {
  constructor(
    options: CatalogOptions,
    private readonly declared: Definition,
  ) {
    super(options);
  }

  /** A dry run creates nothing, so it gets a topic with no partitions in place of a missing one. */
  override async getTable(name: TableName, context: StatementContext): Promise<Table | undefined> {
    const table = await super.getTable(name, context);
    if (table || !context.readOnly || !describesTopic(this.declared)) return table;
    const standIn = {
      name: name.table,
      id: '',
      clusterId: '',
      errorCode: 0,
      isInternal: false,
      leaders: [],
      leaderEpochs: [],
    };
    return openTable(this.catalog, standIn, overlay(NO_DEFINITION, this.declared), context);
  }

  protected override async definitionOf(topic: Topic, context: StatementContext): Promise<Definition> {
    return overlay(await super.definitionOf(topic, context), this.declared);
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
