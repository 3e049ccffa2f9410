import { IS_SHORT } from '../../launcher/selection.js';

/** The tests that the double cannot bear, as patterns for their names, by what it lacks. */
const LEFT_OUT = {
  'Its dictionary gives a negative scale as 2046': [String.raw`NUMBER\(5,-2\)`],
  'It has microseconds only': [String.raw`exactly in TIMESTAMP\(9\)`],
  'It takes no NUMBER as an identity, and no virtual column': [
    'RETURNING gives identities',
    'identity, virtual and defaulted columns',
  ],
  'Its dictionary shows no index-organised table': ['an index-organised table'],
  'Its dictionary lacks columns that reading a structure needs, such as DEFERRABLE and USER_GENERATED': [
    'shows with its digits in a dry run',
  ],
  'Its dictionary does not lead from a key to the foreign keys that cascade': ['names the rows that cascade'],
  'Everyone may use DBMS_LOCK, create tables and insert': ['a user who may'],
  'It has no DBMS_STATS and no SCNs, so nothing is split': [
    'splits are read',
    'a parallel scan starts again',
  ],
  'After a query for LOBs that finds no row, it forgets that the driver wants them as values': [
    'a stream position is compared',
    "schema's checkpoint",
  ],
  "It passes PostgreSQL's deadlock on as ORA-00900": ['two tables in opposite orders'],
  'It ends a transaction that has only read, so READ ONLY keeps no moment': [
    'a snapshot, where there is one, keeps its moment',
  ],
  "It takes a packet that ends with a bound row for the message's end, and loses its place": [
    'a MERGE with too many keys',
  ],
};

/** `stand-in*` test the other double. The rest need identities or the reading of a structure throughout. */
const FILES_LEFT_OUT = ['stand-in', 'identity', 'structure', 'compare'];

/** What only the driver can show. The kit takes seconds for each check here, so it waits for the long run. */
const SHORT = [
  'with staging auto, values arrive exactly in N?CLOB$',
  'a national text of 1001 bytes',
  'a small write needs no DDL',
];

/** The suite `oracle` with the real driver, against a double of Oracle's wire protocol. */
export default {
  services: ['oracle-wire'],
  repeats: ['oracle'],
  except: `/oracle/(${[...FILES_LEFT_OUT, ...(IS_SHORT ? ['meanwhile'] : [])].join('|')})`,
  tests: `^(?!.*(${Object.values(LEFT_OUT).flat().join('|')}))${IS_SHORT ? `(${SHORT.join('|')})` : ''}`,
  prepare: async (env) => ({ MILLRACE_TEST_ORACLE_URL: env.MILLRACE_TEST_ORACLE_WIRE_URL }),
};
