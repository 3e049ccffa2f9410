import {
  indexOfColumn,
  MillraceError,
  pageOfRows,
  types,
  type StatementContext,
  type Table,
  type TableName,
  type TableVersion,
} from '@millrace/core';
import { FORMATS, TABLE_FORMAT } from '../catalog/formats.js';
import { STARTUP_MODE } from '../table/stream-options.js';
import type { SystemTable } from '../table/table-format.js';
import { labelOf, type OpenTable, type Warehouse } from '../warehouse/warehouse.js';
import { withAdviceIfDamaged } from './drop-damaged.js';
import { flinkTable } from './flink.js';

/** `t$files`, `t$snapshot$10` and `t$snapshot$10$files`. */
const VIEW = /^([^$]+)(?:\$snapshot\$(\d+))?(?:\$([a-z_]+))?$/i;

export async function getTable(
  warehouse: Warehouse,
  name: TableName,
  context: StatementContext,
  version?: TableVersion,
): Promise<Table | undefined> {
  const plain = await warehouse.open(name, context).catch((error: unknown) => {
    throw withAdviceIfDamaged(error, name, context);
  });
  if (plain) return tableOf(warehouse, plain, version);
  const [, table, snapshot, system] = VIEW.exec(name.table) ?? [];
  const open =
    table !== undefined && table !== name.table && (await warehouse.openLoosely({ ...name, table }, context));
  if (!open) return undefined;
  if (snapshot !== undefined && version) {
    throw new MillraceError(
      'INVALID_STATEMENT',
      `${labelOf(name, context)} names a snapshot already, so it takes no AS OF`,
    );
  }
  const at: TableVersion | undefined =
    snapshot === undefined ? version : { kind: 'version', version: BigInt(snapshot) };
  if (system === undefined) return tableOf(warehouse, open, at);
  if (system.toLowerCase() === 'changes') return changesOf(open, at);
  const found =
    system.toLowerCase() === 'options'
      ? await optionsTable(open, at)
      : await open.stored.systemTable(system.toLowerCase(), at);
  return found && asTable(found);
}

/** SHOW CREATE TABLE must give a statement that makes a table of the same format. */
async function tableOf(
  { config }: Warehouse,
  { entry, stored }: OpenTable,
  version: TableVersion | undefined,
): Promise<Table> {
  const own = await stored.table(version);
  const table: Table = { ...own, flink: (use) => flinkTable(config, entry, own, version, use) };
  return entry.format === FORMATS[0]
    ? table
    : { ...table, properties: { [TABLE_FORMAT]: entry.format.name, ...table.properties } };
}

async function changesOf({ site, stored }: OpenTable, version: TableVersion | undefined): Promise<Table> {
  if (!version) return stored.changesTable?.() ?? { ...(await stored.table()), writer: undefined };
  throw new MillraceError(
    'INVALID_STATEMENT',
    `The changes of ${site.label} have no snapshots. Say where they start with '${STARTUP_MODE.key}'`,
  );
}

async function optionsTable(
  { site, stored }: OpenTable,
  version: TableVersion | undefined,
): Promise<SystemTable> {
  const own = version ? ((await stored.table(version)).properties ?? {}) : stored.properties;
  const rows = Object.entries({ ...site.defaults, ...own }).map(([key, value]) => [
    key,
    value,
    key in own ? 'table' : 'catalog',
  ]);
  return {
    columns: ['key', 'value', 'origin'].map((name) => ({ name, type: types.string })),
    rows: async () => rows.sort(([left], [right]) => (left! < right! ? -1 : 1)),
  };
}

function asTable(system: SystemTable): Table {
  return {
    columns: system.columns,
    async scan({ columns }) {
      const places = columns.map((name) => indexOfColumn(system.columns, name));
      const rows = (await system.rows()).map((row) => places.map((place) => row[place] ?? null));
      return { splits: [{ read: () => ({ form: 'pages', pages: [pageOfRows(rows, columns.length)] }) }] };
    },
  };
}
