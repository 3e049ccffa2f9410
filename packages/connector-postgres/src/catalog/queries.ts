export const LIST_SCHEMAS = `SELECT nspname FROM pg_namespace WHERE nspname !~ '^pg_(toast|temp)' ORDER BY 1`;

const READABLE = `c.relkind IN ('r', 'p', 'v', 'm', 'f')`;
const inSchema = (schema: string): string =>
  `c.relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = ${schema})`;

export const LIST_TABLES: string = `SELECT relname FROM pg_class c WHERE ${inSchema('$1')} AND ${READABLE} ORDER BY 1`;

export interface TableFacts {
  readonly oid: string;
  readonly name: string;
  readonly kind: 'r' | 'p' | 'v' | 'm' | 'f';
  readonly signature: string;
  readonly hasChildren: boolean;
  readonly hasTriggers: boolean;
  readonly hasRules: boolean;
  /** Other than the rule that makes a view. */
  readonly hasWriteRules: boolean;
  readonly rowSecurity: boolean;
  /** Grants on single columns give neither a row's address nor the right to lock the table. */
  readonly mayReadWhole: boolean;
  readonly mayLock: boolean;
  readonly mayLockRows: boolean;
  readonly mayCreateTemporary: boolean;
  readonly utf8: boolean;
  readonly version: number;
  readonly comment: string | null;
  readonly primaryKey: readonly number[] | null;
  readonly columns: readonly ColumnFacts[] | null;
}

export interface ColumnFacts {
  readonly name: string;
  readonly number: number;
  readonly type: string;
  readonly builtIn: string | null;
  readonly modifier: number;
  readonly spelled: string;
  readonly unmodified: string;
  readonly notNull: boolean;
  readonly hasDefault: boolean;
  readonly generated: boolean;
  readonly identity: boolean;
  /** A sequence may fill it. */
  readonly counted: boolean;
  /** Its default calls a function whose results may depend on their order. */
  readonly volatileDefault: boolean;
  readonly looseCollation: boolean | null;
  readonly comment: string | null;
}

const HAS_CHILDREN = `c.relkind = 'p' OR c.relhassubclass AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid)`;
const PRIMARY_KEY = `(SELECT conkey FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p')`;
const LIVE_COLUMNS =
  'pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum';

/** A hash of what a plan for the table `c` rests on. TRUNCATE leaves it alone, as does a swap for a table just like it. */
export const SIGNATURE = `hashtextextended(ROW(
  c.relkind, c.relhastriggers, c.relhasrules, row_security_active(c.oid), ${HAS_CHILDREN}, ${PRIMARY_KEY},
  ARRAY(SELECT ROW(attname, atttypid, atttypmod, attcollation, attnotnull, atthasdef, attidentity, attgenerated) FROM ${LIVE_COLUMNS})
)::text, 0)::text`;

const DEFAULT_NAMES_SEQUENCE = `EXISTS (SELECT FROM pg_attrdef d JOIN pg_depend ON (classid, objid) = (d.tableoid, d.oid)
  JOIN pg_sequence ON (refclassid, refobjid) = (c.tableoid, seqrelid) WHERE (adrelid, adnum) = (c.oid, attnum))`;
const DEFAULT_IS_VOLATILE = `EXISTS (SELECT FROM pg_attrdef d, regexp_matches(adbin::text, ':funcid ([0-9]+)', 'g') called
  WHERE (adrelid, adnum) = (c.oid, attnum) AND (SELECT provolatile = 'v' AND proname NOT IN ('gen_random_uuid', 'uuid_generate_v4')
    FROM pg_proc WHERE oid = called[1]::oid))`;
/** Before version 17, a partition's column does not show its root's identity. */
const IDENTITY_OF_ROOT = `attname IN (SELECT attname FROM pg_attribute WHERE attrelid = pg_partition_root(c.oid) AND attidentity <> '')`;

const builtIn = (type: string): string =>
  `(SELECT typname FROM pg_type WHERE oid = ${type} AND typnamespace = 'pg_catalog'::regnamespace AND typtype <> 'e')`;

/** It takes no lock, so it does not wait behind VACUUM FULL. The schema and the array of names are SQL. */
export const describeTables = (schema: string, names: string): string => `
SELECT c.oid, c.relname AS name, c.relkind AS kind, c.relhastriggers AS "hasTriggers", c.relhasrules AS "hasRules",
  ${HAS_CHILDREN} AS "hasChildren", ${SIGNATURE} AS signature,
  c.relhasrules AND EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND ev_type <> '1') AS "hasWriteRules",
  row_security_active(c.oid) AS "rowSecurity",
  has_table_privilege(c.oid, 'SELECT') AS "mayReadWhole",
  has_table_privilege(c.oid, 'UPDATE, DELETE, TRUNCATE') AS "mayLock",
  has_any_column_privilege(c.oid, 'UPDATE') AS "mayLockRows",
  has_database_privilege(current_database(), 'TEMP') AS "mayCreateTemporary",
  getdatabaseencoding() = 'UTF8' AS utf8,
  current_setting('server_version_num')::int AS version,
  (SELECT description FROM pg_description WHERE (objoid, classoid, objsubid) = (c.oid, c.tableoid, 0)) AS comment,
  ${PRIMARY_KEY} AS "primaryKey",
  (SELECT json_agg(a) FROM (
    SELECT attname AS name, attnum AS number, atttypid AS type, atttypmod AS modifier,
      ${builtIn('atttypid')} AS "builtIn",
      format_type(atttypid, atttypmod) AS spelled, format_type(atttypid, -1) AS unmodified,
      attnotnull AS "notNull", atthasdef AND attgenerated = '' OR attidentity <> '' AS "hasDefault",
      attidentity = 'a' OR attgenerated <> '' AS generated, attidentity <> '' AS identity,
      attidentity <> '' OR atthasdef AND ${DEFAULT_NAMES_SEQUENCE} OR c.relispartition AND ${IDENTITY_OF_ROOT} AS counted,
      atthasdef AND ${DEFAULT_IS_VOLATILE} AS "volatileDefault",
      (SELECT NOT collisdeterministic FROM pg_collation WHERE oid = attcollation) AS "looseCollation",
      (SELECT description FROM pg_description WHERE (objoid, classoid, objsubid) = (c.oid, c.tableoid, attnum)) AS comment
    FROM ${LIVE_COLUMNS}) a) AS columns
FROM pg_class c WHERE ${inSchema(schema)} AND c.relname = ANY (${names}) AND ${READABLE}`;

export const DESCRIBE_TABLE: string = describeTables('$1', 'ARRAY[$2::name]');

export type TypedColumnFacts = Pick<
  ColumnFacts,
  'name' | 'type' | 'builtIn' | 'modifier' | 'spelled' | 'unmodified' | 'looseCollation'
>;

/** The columns of a result, from a JSON array of their names, types and modifiers. */
export const DESCRIBE_FIELDS = `
SELECT name, type, modifier, ${builtIn('type')} AS "builtIn",
  format_type(type, modifier) AS spelled, format_type(type, -1) AS unmodified
FROM json_to_recordset($1) AS f (name text, type oid, modifier int)`;

/** A table with its partitions and the tables that inherit from it. */
export const familyOf = (table: string): string => `
WITH RECURSIVE family (oid) AS (SELECT ${table}::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid)`;

export interface FamilyFacts {
  /** BEFORE or INSTEAD OF, which may fill a column in. */
  readonly rowTriggers: boolean;
  readonly statementTriggers: boolean;
  /** Any but those of constraints. */
  readonly userTriggers: boolean;
  readonly foreignParts: boolean;
}

// In tgtype, 1 is FOR EACH ROW, 2 is BEFORE and 64 is INSTEAD OF.
export const DESCRIBE_FAMILY = `${familyOf('$1')}
SELECT EXISTS (SELECT FROM pg_trigger JOIN family f ON tgrelid = f.oid WHERE tgtype & 1 = 1 AND tgtype & 66 <> 0) AS "rowTriggers",
  EXISTS (SELECT FROM pg_trigger WHERE tgrelid = $1 AND tgtype & 1 = 0) AS "statementTriggers",
  EXISTS (SELECT FROM pg_trigger JOIN family f ON tgrelid = f.oid WHERE NOT tgisinternal) AS "userTriggers",
  EXISTS (SELECT FROM pg_foreign_table JOIN family f ON ftrelid = f.oid) AS "foreignParts"`;

export interface TypeFacts {
  readonly oid: string;
  /** The type itself, unless it is a domain. */
  readonly base: string;
  readonly isDomain: boolean;
  readonly hasDefault: boolean;
  readonly known: string | null;
  readonly modifier: number;
  readonly spelled: string;
  readonly unmodified: string;
  readonly labels: readonly string[] | null;
}

/** Follows each domain down to the type that it stands on. */
export const DESCRIBE_TYPES = `
WITH RECURSIVE chain (oid, base, modifier, "hasDefault") AS (
  SELECT oid, oid, -1, typdefaultbin IS NOT NULL FROM pg_type WHERE oid = ANY ($1::oid[])
  UNION ALL
  SELECT chain.oid, typbasetype, typtypmod, "hasDefault" FROM chain JOIN pg_type t ON t.oid = base WHERE typtype = 'd')
SELECT chain.oid, base, chain.oid <> base AS "isDomain", "hasDefault", modifier,
  CASE WHEN typnamespace = 'pg_catalog'::regnamespace OR typname = 'citext' AND typtype = 'b' THEN typname END AS known,
  format_type(base, modifier) AS spelled, format_type(base, -1) AS unmodified,
  (SELECT json_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = base) AS labels
FROM chain JOIN pg_type t ON t.oid = base WHERE typtype <> 'd'`;

/** Without a schema: the type in the search path, or else all of that name. */
export const FIND_TYPE = `
SELECT t.oid FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace
WHERE typname = $1 AND CASE WHEN $2 <> '' THEN nspname = $2
  ELSE pg_type_is_visible(t.oid) OR NOT EXISTS (SELECT FROM pg_type WHERE typname = $1 AND pg_type_is_visible(oid)) END`;
