import { ora } from './errors.js';

export const ORACLE_TYPE =
  /\b(?:(?:N?VARCHAR2|N?CHAR|RAW|FLOAT)\(\d+(?: BYTE| CHAR)?\)|NUMBER(?:\([\d*]+(?:, ?-?\d+)?\))?|TIMESTAMP\(\d\)(?: WITH(?: LOCAL)? TIME ZONE)?|DATE(?! ')|N?CLOB|BLOB|BINARY_FLOAT|BINARY_DOUBLE|BOOLEAN|ROWID)(?![\w(])/;

export interface ColumnType {
  readonly h2: string;
  /** DATA_TYPE, DATA_LENGTH, DATA_PRECISION, DATA_SCALE, CHAR_LENGTH and CHAR_USED of ALL_TAB_COLS. */
  readonly dictionary: readonly (string | number | undefined)[];
}

const PLAIN: Readonly<Record<string, string>> = {
  DATE: 'TIMESTAMP(0)',
  NCLOB: 'CLOB',
  BINARY_FLOAT: 'REAL',
  BINARY_DOUBLE: 'DOUBLE PRECISION',
  ROWID: 'BIGINT',
};

/** The H2 type that holds what an Oracle type does. */
export function columnType(spelled: string): ColumnType {
  const [, kind = '', size, scale] = /^(\w+)(?:\(([\d*]+)(?:, ?(-?\d+))?)?/.exec(spelled)!;
  const length = Number(size);
  switch (kind) {
    case 'NUMBER': {
      if (size === undefined) return { h2: 'DECFLOAT(40)', dictionary: [kind, 22] };
      const [precision, digits] = [size === '*' ? undefined : length, Number(scale ?? 0)];
      const h2 = `NUMERIC(${Math.max(digits, (precision ?? 126) - Math.min(0, digits))}, ${Math.max(0, digits)})`;
      return { h2, dictionary: [kind, 22, precision, digits] };
    }
    case 'FLOAT':
      return { h2: `DECFLOAT(${Math.ceil(length * 0.30103)})`, dictionary: [kind, 22, length] };
    case 'VARCHAR2':
    case 'NVARCHAR2':
    case 'CHAR':
    case 'NCHAR': {
      const [varying, byCharacter] = [kind.endsWith('2'), kind.startsWith('N') || spelled.endsWith('CHAR)')];
      const most = varying ? 4000 : 2000;
      if (length > most) throw ora(910, 'specified length too long for its datatype');
      const bytes = Math.min(most, byCharacter ? length * 4 : length);
      const check = `CHECK (CODE_POINTS(VALUE) <= ${length} AND OCTET_LENGTH(STRINGTOUTF8(VALUE)) <= ${bytes})`;
      return {
        h2: varying ? `VARCHAR ${check}` : `CHAR(${length})`,
        dictionary: [kind, bytes, undefined, undefined, length, byCharacter ? 'C' : 'B'],
      };
    }
    case 'RAW':
      return { h2: `VARBINARY(${length})`, dictionary: [kind, length] };
    default:
      return { h2: PLAIN[kind] ?? spelled.replace('LOCAL ', ''), dictionary: [spelled] };
  }
}
