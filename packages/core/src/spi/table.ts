import type { Properties } from '../config/options.js';
import type { FilterGrade, Predicate } from '../predicate.js';
import type { Column } from '../types/column.js';
import type { Checksums } from './checksums.js';
import type { StatementContext } from './context.js';
import type { Counters } from './counters.js';
import type { PartitionField } from './ddl.js';
import type { Dump } from './dump.js';
import type { FlinkTable, FlinkUse } from './flink.js';
import type { Scan, ScanRequest } from './scan.js';
import type { TableStream } from './stream.js';
import type { TableWriter } from './write.js';

export interface TableName {
  readonly schema: string;
  readonly table: string;
}

/** `FOR VERSION AS OF` a number or a tag, or `FOR TIMESTAMP AS OF` an instant. */
export type TableVersion =
  | { readonly kind: 'version'; readonly version: bigint | string }
  | { readonly kind: 'timestamp'; readonly epochMilliseconds: number };

/**
 * A table as one statement sees it. Where DDL can change it meanwhile, a scan or a write that would meet another
 * definition must fail, best with `TABLE_CHANGED`.
 *
 * @example
 * const contacts: Table = {
 *   columns: [{ name: 'id', type: types.bigint }],
 *   gradeFilter: (filter) => (filter.kind === 'in' && filter.column === 'id' ? 'exact' : 'unsupported'),
 *   scan: async (request) => ({ splits: [{ read: () => ({ form: 'pages', pages: fetchPages(request) }) }] }),
 * };
 */
export interface Table {
  readonly columns: readonly Column[];
  readonly primaryKey?: readonly string[];
  readonly partitioning?: readonly PartitionField[];
  /** Shown by SHOW CREATE TABLE, so never a secret. */
  readonly properties?: Properties;
  readonly comment?: string;
  /** The source takes its columns from its rows and has no rows, so any column name resolves. */
  readonly acceptsAnyColumn?: boolean;
  /** All of its rows are stored in child tables, as in a partitioned table of PostgreSQL. */
  readonly storesNoRows?: boolean;
  /**
   * The columns that the table numbers itself. Those that are GENERATED ALWAYS are also `generated`. A table that lists
   * them must heed `Branch.overriding`, or refuse it. Without the list, the engine refuses where it could matter.
   */
  readonly identityColumns?: readonly string[];
  /** With them, a write warns of values that a counter will give again. */
  readonly counters?: Counters;

  /** `ONLY t`: the table without the rows of its child tables. Without it, the table is taken to have none. */
  withoutChildren?(): Table;
  /** May be called several times in a statement, also at once. */
  scan(request: ScanRequest, context: StatementContext): Promise<Scan>;
  /** With them, SYNC and COMPARE read only the rows that may differ. */
  readonly checksums?: Checksums;
  /** Offers all rows of these columns to a first copy. It does no I/O. Only a snapshot's tables are asked. */
  dump?(columns: readonly string[], context: StatementContext): Dump | undefined;
  /** Without it no filter is pushed down. */
  gradeFilter?(filter: Predicate): FilterGrade;
  /**
   * Whether `scan` will heed these `aggregates`. A group must hold only rows whose `columns` are equal by `Predicate`. In a
   * column that `mayExceedType`, such values must sort after the finite ones.
   */
  canAggregate?(request: Required<Pick<ScanRequest, 'columns' | 'aggregates'>>): boolean;
  /** Lines for EXPLAIN, such as the SQL that `scan` would send. */
  explainScan?(request: ScanRequest, context: StatementContext): Promise<readonly string[]>;
  /**
   * Called after a cell of an untyped column has failed to convert. Gives the place of the first cell with
   * this text, as a phrase such as `customers.csv, line 7`.
   */
  locate?(column: string, text: string, context: StatementContext): Promise<string | undefined>;
  /** The place of each of these rows, which are counted from 1 in the order of a scan with no filter. */
  places?(rows: readonly number[], context: StatementContext): Promise<readonly string[]>;
  /**
   * Why a scan may leave out rows that the table has, such as row security. It completes "…, because" in a warning,
   * and is asked only where a missing row makes the statement remove or change another.
   */
  hidesRows?(context: StatementContext): Promise<string | undefined>;
  /**
   * What goes along when INSERT OVERWRITE deletes its `rows`, or CREATE OR REPLACE drops the `table`, as phrases for a
   * warning, such as `the index by_day`. The engine adds the primary key and the partitioning.
   */
  lostWith?(what: 'rows' | 'table', context: StatementContext): Promise<readonly string[]>;
  /** Describes the table for a job on Apache Flink, and changes nothing. Without it, such a job is refused. */
  flink?(use: FlinkUse, context: StatementContext): FlinkTable;
  readonly writer?: TableWriter;
  readonly stream?: TableStream;
  /** It is a log of another table's changes, so even a bounded INSERT reads `stream` and applies its deletes. */
  readonly changelog?: boolean;
}
