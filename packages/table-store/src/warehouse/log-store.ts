import {
  hasCode,
  messageOf,
  MillraceError,
  types,
  withRetries,
  type Column,
  type ConnectorFactory,
  type DeclaredTable,
  type Properties,
  type StatementContext,
  type Table,
  type TableDeclaration,
  type WritePlan,
} from '@millrace/core';
import { withAfterCommit } from '../commit/table-transaction.js';
import {
  LOG_STORE_ADDRESS,
  LOG_STORE_ENABLED,
  LOG_STORE_TOPIC,
  LOG_STORE_TYPE,
  valueOf,
} from '../table/properties.js';
import { CONSUMER_ID, LOG_CONSUMER, STARTUP_MODE } from '../table/stream-options.js';
import type { StoredTable } from '../table/table-format.js';
import type { LogStoreLogin } from './config.js';
import { copyChanges } from './log-copy.js';
import type { OpenTable } from './warehouse.js';

const ATTEMPTS = 3;

/** Publishes keyed tables' changes to their topics. The topic's own connector writes them, and keeps the position. */
export class LogStore {
  private readonly topics = new Map<string, DeclaredTable>();
  /** Two publishers of one table would fence each other, so those of this process take turns. */
  private readonly turns = new Map<string, Promise<unknown>>();

  /** Without `factory`, the statement's engine finds the connector. */
  constructor(
    private readonly factory?: ConnectorFactory,
    private readonly login?: LogStoreLogin,
  ) {}

  /** The table, with a publication after each of its commits and before each expiry. */
  attach(open: OpenTable, context: StatementContext): StoredTable {
    const { stored } = open;
    if (!valueOf(propertiesOf(open), LOG_STORE_ENABLED)) return stored;
    const additions: Partial<StoredTable> = {
      table: async (version) => {
        const table = await stored.table(version);
        const { writer } = table;
        if (!writer) return table;
        const plan: typeof writer.plan = async (request, writing) =>
          this.publishing(await writer.plan(request, writing), open, writing);
        return { ...table, writer: { ...writer, plan } };
      },
      planChangelog:
        stored.planChangelog && (async () => this.publishing(await stored.planChangelog!(), open, context)),
      rollbackTo: (version) => stored.rollbackTo(version).then(() => this.afterCommit(open, context)),
      expireSnapshots: (request) => this.publish(open, context).then(() => stored.expireSnapshots(request)),
    };
    return Object.assign(Object.create(stored) as StoredTable, additions);
  }

  /** Publishes, and only warns of a failure, since the write is committed. */
  async afterCommit(open: OpenTable, context: StatementContext): Promise<void> {
    await this.publish(open, context).catch((error: unknown) =>
      context.warn(
        `The write to ${open.site.label} was committed, and its log is left to the next write or to CALL maintain(): ${messageOf(error)}`,
      ),
    );
  }

  /** Sends all that the table's topic lacks. */
  async publish(open: OpenTable, context: StatementContext): Promise<void> {
    if (!valueOf(propertiesOf(open), LOG_STORE_ENABLED)) return;
    const { location } = open.site;
    const work = (this.turns.get(location) ?? Promise.resolve()).then(() =>
      withRetries(
        { signal: context.signal },
        () => this.catchUp(open, context),
        (error, attempt) => attempt < ATTEMPTS && hasCode(error, 'POSITION_CONFLICT', 'WRITE_CONFLICT'),
      ),
    );
    this.turns.set(location, Promise.allSettled([work]));
    await work;
  }

  async close(): Promise<void> {
    const topics = [...this.topics.values()];
    this.topics.clear();
    await Promise.allSettled(topics.map(async ({ connector }) => connector.close?.()));
  }

  private publishing(plan: WritePlan, open: OpenTable, context: StatementContext): WritePlan {
    return withAfterCommit(plan, (outcome) => this.afterCommit(open, context).then(() => outcome));
  }

  private async catchUp({ entry, site }: OpenTable, context: StatementContext): Promise<void> {
    const overrides = { ...site.overrides, [CONSUMER_ID.key]: LOG_CONSUMER, [STARTUP_MODE.key]: 'earliest' };
    const stored = await (await entry.format.load()).open({ ...site, overrides }, context);
    if (!stored) return;
    const table = await stored.table();
    if (!table.primaryKey) return;
    const properties = propertiesOf({ entry, site, stored });
    const declaration = topicDeclaration(table, properties, `${site.name.schema}.${site.name.table}`);
    const topic = await this.topic(valueOf(properties, LOG_STORE_TYPE), declaration, context);
    await copyChanges(
      { table, stream: (stored.changes ?? table.stream)!, label: site.label },
      topic,
      context,
    );
  }

  private async topic(
    type: string,
    declaration: TableDeclaration,
    context: StatementContext,
  ): Promise<Table> {
    const key = JSON.stringify(declaration);
    if (!this.topics.has(key)) {
      const factory = this.factory ?? (await context.connectorFactory?.(type));
      if (!factory?.declareTable) {
        const message = `The log store needs the ${type} connector. Pass it as the table store's option logStore`;
        throw new MillraceError('INVALID_CONFIG', message);
      }
      const login =
        this.login?.address === declaration.properties.brokers ? this.login?.options() : undefined;
      const properties = { ...declaration.properties, ...login };
      const declared = await factory.declareTable({ ...declaration, properties }, context);
      if (this.topics.has(key)) await declared.connector.close?.();
      else this.topics.set(key, declared);
    }
    const { connector, table } = this.topics.get(key)!;
    const topic = await connector.getTable(table, context);
    if (topic) return topic;
    this.topics.delete(key);
    await connector.close?.();
    throw new MillraceError('WRITE_CONFLICT', `The topic ${declaration.name} was deleted`);
  }
}

function propertiesOf({ site, stored }: OpenTable): Properties {
  return { ...site.defaults, ...stored.properties };
}

function topicDeclaration(table: Table, properties: Properties, name: string): TableDeclaration {
  const plain = table.columns
    .filter(({ hidden }) => !hidden)
    .map(({ name, type }): Column => ({ name, type }));
  const keys = (table.primaryKey ?? []).map((key) => ({
    ...plain.find(({ name }) => name === key)!,
    name: `KEY$${key}`,
  }));
  const brokers = valueOf(properties, LOG_STORE_ADDRESS);
  if (!brokers) throw new MillraceError('INVALID_CONFIG', `The table has no '${LOG_STORE_ADDRESS.key}'`);
  return {
    name: valueOf(properties, LOG_STORE_TOPIC) ?? name.replace(/[^\w.-]/g, '_'),
    columns: [...keys, ...plain, { name: '_op', type: types.string }],
    primaryKey: [],
    partitioning: [],
    properties: { brokers, format: 'json' },
  };
}
