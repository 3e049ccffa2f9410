import type { DBError } from 'oracledb';

export function ora(errorNum: number, text: string): DBError {
  const code = `ORA-${String(errorNum).padStart(5, '0')}`;
  return Object.assign(new Error(`${code}: ${text}`), { code, errorNum, isRecoverable: false });
}

export function njs(number: number, text: string): DBError {
  const code = `NJS-${String(number).padStart(3, '0')}`;
  return Object.assign(new Error(`${code}: ${text}`), { code, isRecoverable: false });
}

const ORA_OF_H2: Readonly<Record<number, number>> = {
  22001: 12899,
  22003: 1438,
  22004: 1438,
  23502: 1400,
  23503: 2292,
  23505: 1,
  23506: 2291,
  23513: 2290,
  40001: 60,
  42101: 955,
  42102: 942,
  42103: 942,
  42104: 942,
  42121: 1430,
  42122: 904,
  50200: 30006,
  57014: 1013,
  90079: 1918,
};

/** Any other failure of H2 is an internal error, so that no test can take it for an expected one. */
export function fromH2(code: number, message: string): DBError {
  const [reason = ''] = message.split('; SQL statement');
  if (code === 23513 && /CODE_POINTS/.test(reason)) return ora(12899, 'value too large for column');
  return code in ORA_OF_H2 ? ora(ORA_OF_H2[code]!, reason) : ora(600, `H2 failed: ${message}`);
}
