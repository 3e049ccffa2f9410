import { writeFile } from 'node:fs/promises';
import { MillraceError } from '@millrace/core';
import { DEFAULT_FILE } from '../config/config.js';
import { EXIT } from '../exit.js';
import { reasonOf } from '../text-input.js';
import type { Invocation } from './index.js';

const TEMPLATE = `# Each catalog is a name for a place that has tables: SELECT * FROM catalog.schema.table.
# A file needs no catalog: SELECT * FROM 'customers.csv'.
#
# \${NAME} is an environment variable, and \${NAME:-text} has a default. Keep passwords there, or in a
# file .env beside this one that is not in version control. Relative paths start from this directory.
#
# Try the catalogs with: millrace check

catalogs:
  # Apache Paimon and Iceberg tables in a directory.
  lake:
    connector: table-store
    warehouse: ./warehouse

  # PostgreSQL. Needs: npm install @millrace/connector-postgres
  # pg:
  #   connector: postgres
  #   url: \${DATABASE_URL}

  # Kafka topics. Needs: npm install @millrace/connector-kafka
  # events:
  #   connector: kafka
  #   brokers: localhost:9092
  #   schema-registry.url: http://localhost:8081

  # A directory with a table for each CSV, JSON or Parquet file.
  # exports:
  #   connector: file
  #   path: ./exports

# Defaults for what SET changes. SHOW SETTINGS lists them all.
# settings:
#   memory-limit: 2 GB
#   merge.max-deletes: 5%
`;

export async function run({ args, log }: Invocation): Promise<number> {
  const file = args.one('config') ?? DEFAULT_FILE;
  await writeFile(file, TEMPLATE, { flag: 'wx' }).catch((cause: NodeJS.ErrnoException) => {
    const message =
      cause.code === 'EEXIST'
        ? `${file} already exists, and was left as it is`
        : `Cannot write ${file}: ${reasonOf(cause)}`;
    throw new MillraceError('INVALID_CONFIG', message, { cause });
  });
  log.info(`Wrote ${file}. Add your catalogs to it, and then run: millrace check`);
  return EXIT.done;
}
