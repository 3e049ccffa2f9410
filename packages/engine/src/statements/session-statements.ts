import { displayName, MillraceError } from '@millrace/core';
import { placeOf, requireSchema, splitSchemaName } from '../catalog/lookup.js';
import { propertiesOf } from '../plan/constants.js';
import { runAttempts } from '../runtime/attempts.js';
import type { Execution } from '../runtime/execution.js';
import type { SessionStatement } from '../sql/statements.js';

type Of<Kind> = Extract<SessionStatement, { kind: Kind }>;

/** The statements that each catalog was created by, so that a script can be run again. */
const createdBy = new WeakMap<object, string>();

export async function runSessionStatement(
  execution: Execution,
  statement: SessionStatement,
  fingerprint: () => string,
): Promise<void> {
  const { session, call } = execution;
  switch (statement.kind) {
    case 'set': {
      const [given, text] = Object.entries(propertiesOf(execution, [statement.property]))[0]!;
      const key = await session.checkSetting(given, text);
      session.settings.set(key, text);
      call.overrides.delete(key);
      return;
    }
    case 'reset':
      if (statement.key === undefined) session.settings.clear();
      else session.settings.delete(await session.checkSetting(statement.key));
      return;
    case 'use':
      return runAttempts(execution, () => use(execution, statement));
    case 'create-catalog':
      return createCatalog(execution, statement, fingerprint());
    case 'drop-catalog': {
      execution.access.checkDeclaration('to drop a catalog');
      const { catalogs } = session.engine;
      if (!statement.ifExists || catalogs.find(statement.name))
        catalogs.remove(catalogs.require(statement.name));
    }
  }
}

async function use(execution: Execution, { name, catalogOnly }: Of<'use'>): Promise<void> {
  const { session } = execution;
  const { catalog, schema } = catalogOnly
    ? { catalog: session.engine.catalogs.require(name.parts[0]!), schema: undefined }
    : await splitSchemaName(execution, name.parts, true);
  const place = await placeOf(execution, catalog);
  session.current = { catalog, schema: schema && (await requireSchema(place, schema)) };
}

async function createCatalog(
  execution: Execution,
  { name, ifNotExists, properties }: Of<'create-catalog'>,
  fingerprint: string,
): Promise<void> {
  execution.access.checkDeclaration('to create a catalog');
  const { session } = execution;
  const { catalogs } = session.engine;
  const existing = catalogs.find(name);
  if (
    existing &&
    (ifNotExists || (execution.options.runId !== undefined && createdBy.get(existing) === fingerprint))
  )
    return;
  if (existing)
    throw new MillraceError('ALREADY_EXISTS', `The catalog ${displayName(existing.name)} already exists`, {
      position: name.position,
    });
  const { connector, ...options } = propertiesOf(execution, properties);
  if (connector === undefined)
    throw new MillraceError('INVALID_CONFIG', "CREATE CATALOG needs the option 'connector'", {
      position: name.position,
    });
  // The only catalog was the default one, and a second must not change what plain names mean.
  if (session.catalog) session.current ??= { catalog: session.catalog };
  catalogs.add(name.text, { ...options, connector });
  const catalog = catalogs.require({ ...name, quoted: true });
  createdBy.set(catalog, fingerprint);
  await catalog.connector().catch((error: unknown) => {
    catalogs.remove(catalog);
    throw error;
  });
}
