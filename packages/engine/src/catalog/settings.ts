import {
  COLUMN_MATCHING,
  LOCK_TIMEOUT,
  NETWORK_TIMEOUT,
  NUMERIC_MAPPING,
  parsers,
  RETRY_POLICY,
  type Parser,
  type Setting,
  type SettingWithDefault,
} from '@millrace/core';

const declared: Setting[] = [RETRY_POLICY, LOCK_TIMEOUT, NETWORK_TIMEOUT, NUMERIC_MAPPING, COLUMN_MATCHING];

/** Those that connectors heed too, and each that this file declares. */
export const ENGINE_SETTINGS: readonly Setting[] = declared;

function setting<T>(key: string, parser: Parser<T>, description: string, fallback?: string): Setting<T> {
  const made = { key, parser, description, default: fallback };
  declared.push(made);
  return made;
}

function withDefault<T>(
  key: string,
  parser: Parser<T>,
  fallback: string,
  description: string,
): SettingWithDefault<T> {
  return setting(key, parser, description, fallback) as SettingWithDefault<T>;
}

export type RowLimit = { readonly rows: number } | { readonly percent: number };

const rowLimit: Parser<RowLimit> = {
  expects: "a number of rows such as '1000', or a share such as '5%'",
  parse(text) {
    if (/^\d{1,15}$/.test(text)) return { rows: Number(text) };
    const percent = Number(/^(\d+(?:\.\d+)?) ?%$/.exec(text)?.[1]);
    return percent <= 100 ? { percent } : undefined;
  },
};

const memorySize: Parser<number> = {
  expects: "a size of at least 16 MB, such as '512 MB'",
  parse: (text) => [parsers.size.parse(text)].find((bytes) => bytes !== undefined && bytes >= 16 * 2 ** 20),
};

export const MEMORY_LIMIT = setting(
  'memory-limit',
  memorySize,
  'The memory for computing, beyond which work spills to disk',
);
export const PUSHDOWN = withDefault(
  'pushdown',
  parsers.boolean,
  'true',
  'Whether filters, limits, aggregates and keys are sent to connectors',
);
export const RETRY_ATTEMPTS = withDefault(
  'retry-attempts',
  parsers.integer(1),
  '5',
  'How often a statement or task is tried after transient faults',
);
export const CONFLICT_ATTEMPTS = withDefault(
  'conflict-attempts',
  parsers.integer(1),
  '30',
  'How often a write is tried when rivals change its rows',
);
export const TASK_ROWS = withDefault(
  'task-rows',
  parsers.integer(1),
  '100000',
  "The rows in one task under retry-policy 'task'",
);
export const MAX_DELETES = setting(
  'merge.max-deletes',
  rowLimit,
  'Stops a statement that would delete more rows, or a greater share of its table',
);
export const SKIP_UNCHANGED = withDefault(
  'merge.skip-unchanged',
  parsers.boolean,
  'false',
  'Leaves alone the rows that an update would not change',
);
export const MERGE_STRATEGY = withDefault(
  'merge.strategy',
  parsers.choice('auto', 'engine', 'server'),
  'auto',
  "Who joins the source to a database's table: the 'engine', or its 'server' wherever the result is the same",
);
export const SCHEMA_EVOLUTION = withDefault(
  'merge.schema-evolution',
  parsers.boolean,
  'false',
  'Lets SET * and INSERT * add columns and widen types',
);
export const EXTRA_COLUMNS = withDefault(
  'columns.extra',
  parsers.choice('fail', 'ignore'),
  'fail',
  "What SET *, INSERT * and BY NAME do with a source's column that the target lacks",
);
export const REJECT_TO = setting(
  'errors.reject-to',
  parsers.string,
  'The table or file that takes the rows that are malformed, or that the target refuses',
);
export const REJECT_LIMIT = withDefault(
  'errors.reject-limit',
  rowLimit,
  '1000',
  'The most rows that one statement may reject, or the greatest share of a source',
);
export const DEAD_LETTER_TABLE = setting(
  'errors.dead-letter-table',
  parsers.string,
  'The table that takes the records that cannot be decoded',
);
export const CHECKPOINT_INTERVAL = setting(
  'execution.checkpointing.interval',
  parsers.duration,
  'Keeps a write that reads a stream running, with one commit in each interval',
);
export const STOP_WHEN_IDLE = withDefault(
  'execution.stop-when-idle',
  parsers.boolean,
  'false',
  'Ends a continuous job when it has caught up',
);
export const BATCH_ROWS = withDefault(
  'execution.batch-rows',
  parsers.integer(1),
  '250000',
  'The most records in one commit of a continuous job',
);
export const RESTART_TIMEOUT = withDefault(
  'execution.restart-timeout',
  parsers.duration,
  '10 min',
  'How long a continuous job waits for a server that is down',
);
export const PIPELINE_NAME = setting(
  'pipeline.name',
  parsers.string,
  "The name of a continuous job. By default it is a hash of the job's statement",
);
export const STARTUP_MODE = setting(
  'scan.startup.mode',
  parsers.string,
  'Where a new job starts to read its source',
);
export const ON_GAP = withDefault(
  'changes.on-gap',
  parsers.choice('fail', 'warn'),
  'fail',
  'What a job on table$changes does when rows have changed that the log does not tell, as by TRUNCATE',
);
export const OMITTED_VALUES = withDefault(
  'changes.omitted-values',
  parsers.choice('keep', 'fetch'),
  'keep',
  "For a value that an update's record in table$changes leaves out: 'keep' the target's, or 'fetch' the source's present one",
);

export const PARALLELISM = setting(
  'parallelism.default',
  parsers.integer(1),
  'The parallelism of a job on Flink',
);
export const CHECKPOINT_DIRECTORY = setting(
  'execution.checkpointing.dir',
  parsers.string,
  'Where a job on Flink keeps its checkpoints',
);
export const WATERMARK_DELAY = withDefault(
  'flink.watermark-delay',
  parsers.duration,
  '1 min',
  'How long a time window on Flink waits for rows that are out of order',
);
export const FLINK_RESUME = withDefault(
  'flink.resume',
  parsers.boolean,
  'false',
  'Whether a job on Flink starts where the local job on the same source and target stopped',
);
