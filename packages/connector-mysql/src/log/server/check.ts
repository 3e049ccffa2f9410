import { displayName, hasCode, type LogProblem, type TableName } from '@millrace/core';
import type { MysqlConnection } from '../../driver/connection.js';
import { quoteName, quoteTable, quoteText } from '../../sql.js';
import { Dump } from '../wire/dump.js';
import { readDefinition } from './definitions.js';
import { readLineage, type Relative } from './lineage.js';
import { DENIED, unless, type Source } from './source.js';
import { globalVariables, headOf, logStatus, type Variables } from './state.js';

export const LENT_POOL: LogProblem = {
  problem: "The binary log is read on a connection of its own, which the application's pool cannot lend.",
  remedy: "Give the catalog a 'url' in place of 'pool' or 'knex'",
};

const NEEDED = {
  binlog_format: ['ROW', 'the log may have statements in place of their rows'],
  binlog_row_image: ['FULL', "the log leaves out some of a row's columns"],
  binlog_row_metadata: ['FULL', "the log does not name a row's columns"],
} as const;

export async function checkServer(
  source: Source,
  connection: MysqlConnection,
  tables: readonly TableName[],
): Promise<LogProblem[]> {
  const variables = await globalVariables(
    connection,
    ...Object.keys(NEEDED),
    ...['log_bin', 'log_slave_updates', 'log_replica_updates', 'wsrep_on'],
  );
  const user = (await connection.send('SELECT CURRENT_USER()')).rows[0]![0]!;
  const account = user
    .split(/@(?=[^@]*$)/)
    .map(quoteName)
    .join('@');
  const grant = (right: string, on = '*.*'): string => `GRANT ${right} ON ${on} TO ${account}`;
  const problems = [
    ...settingProblems(variables, connection),
    ...(await replicaProblems(variables, connection)),
  ];

  const status = await unless(
    DENIED,
    logStatus(connection).then((row) => row ?? []),
  );
  if (!status)
    problems.push({
      problem: `The user ${user} may not ask where the binary log ends.`,
      remedy: grant(connection.isMariadb ? 'BINLOG MONITOR' : 'REPLICATION CLIENT'),
    });
  if (!(await mayRead(source, Boolean(status?.[0]))))
    problems.push({
      problem: `The user ${user} may not read the binary log.`,
      remedy: grant('REPLICATION SLAVE'),
    });

  const readable: TableName[] = [];
  for (const name of tables) {
    if (
      await unless(
        DENIED,
        readDefinition(connection, name).then(() => true),
      )
    )
      readable.push(name);
    else
      problems.push({
        problem: `The user ${user} may not read ${shown(name)}.`,
        remedy: grant('SELECT', quoteTable(name)),
      });
  }
  const lineage = await readLineage(connection, readable);
  const [only, never] = [status?.[2], status?.[3]].map((list) => (list ? list.split(',') : undefined));
  for (const schema of new Set(lineage.map(({ name }) => name.schema)))
    if (only ? !only.includes(schema) : never?.includes(schema))
      problems.push({
        problem: `The server leaves the database ${displayName(schema)} out of its binary log.`,
        remedy: `Restart it ${only ? 'with --binlog-do-db' : 'without --binlog-ignore-db'}=${schema}`,
      });
  if (only ?? never)
    problems.push({
      problem:
        'The server filters its binary log by the current database, so a TRUNCATE that is run from another may go unseen.',
      remedy: 'Restart it without --binlog-do-db and --binlog-ignore-db',
      isWarning: true,
    });
  return [
    ...problems,
    ...lineage.flatMap((relative, index) => tableProblems(relative, index < readable.length, grant)),
  ];
}

const shown = ({ schema, table }: TableName): string => displayName(schema, table);

function settingProblems(variables: Variables, { isMariadb }: MysqlConnection): LogProblem[] {
  const problems = Object.entries(NEEDED).flatMap(([name, [value, harm]]): LogProblem[] => {
    if (variables[name] === undefined || variables[name] === value) return [];
    const setting = `${name} = ${quoteText(value)}`;
    return [
      {
        problem: `The server's ${name} is ${variables[name]}, so ${harm}.`,
        remedy: isMariadb
          ? `SET GLOBAL ${setting} /* and the same in its option file */`
          : `SET PERSIST ${setting}`,
      },
    ];
  });
  if (variables.log_bin === 'ON') return problems;
  return [{ problem: 'The server keeps no binary log.', remedy: 'Restart it with --log-bin' }, ...problems];
}

async function replicaProblems(variables: Variables, connection: MysqlConnection): Promise<LogProblem[]> {
  if ((variables.log_replica_updates ?? variables.log_slave_updates) !== 'OFF') return [];
  const isReplica = connection.isMariadb
    ? variables.wsrep_on === 'ON' ||
      (await connection.send("SHOW GLOBAL STATUS LIKE 'Slaves_running'")).rows.some(
        ([, count]) => count !== '0',
      )
    : (await unless(DENIED, connection.send('SHOW REPLICA STATUS')))?.rows.length;
  if (!isReplica) return [];
  return [
    {
      problem: 'The server is a replica, and does not log the changes that it takes from others.',
      remedy: `Restart it with --log-${connection.isMariadb ? 'slave' : 'replica'}-updates, or follow its source`,
    },
  ];
}

/** Roles and proxies make the list of grants a poor guide, so it is tried. The server checks the right first. */
async function mayRead({ server, context }: Source, knowsHead: boolean): Promise<boolean> {
  try {
    (await Dump.open(server, context, knowsHead ? headOf : () => ({ file: '', offset: 4 }))).close();
    return true;
  } catch (error) {
    if (hasCode(error, 'PERMISSION_DENIED')) return false;
    if (hasCode(error, 'POSITION_LOST')) return true;
    throw error;
  }
}

function tableProblems(
  { name, definition, isHidden }: Relative,
  isFollowed: boolean,
  grant: (right: string, on: string) => string,
): LogProblem[] {
  if (isHidden)
    return [
      {
        problem: `Changes of ${shown(name)} cascade into a followed table, and the user may not see what cascades into it in turn.`,
        remedy: grant('SELECT', quoteTable(name)),
      },
    ];
  if (!isFollowed || !definition?.engine || definition.hasTransactions) return [];
  return [
    {
      problem: `${shown(name)} is logged apart from the transactions that change it, since its storage engine, ${definition.engine}, has none.`,
      remedy: `ALTER TABLE ${quoteTable(name)} ENGINE = InnoDB`,
      isWarning: true,
    },
  ];
}
