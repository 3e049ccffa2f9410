import { types } from '@millrace/core';
import { quoteText } from '../sql.js';
import { Misfit, ORDERED, type OracleType, type Typed } from './oracle-type.js';

const MOMENT =
  /^(\d{4})(-\d\d-\d\d)(?:[ T](\d\d:\d\d:\d\d)(?:\.(\d+))?)?(?:Z|([+-]\d\d)(?::?(\d\d))?)?( BC)?$/;
const SECONDS = 'YYYY-MM-DD HH24:MI:SS';
const EARLIEST_BC = 4712;

/** The driver would pass these through a JavaScript Date, which has milliseconds and the process's zone. */
export const DATE: Typed = { type: types.timestamp(0), sql: momentSql('DATE', 0, 'TO_DATE') };

export function timestamp(precision: number, zone?: 'TIME ZONE' | 'LOCAL TIME ZONE'): Typed {
  const name = `TIMESTAMP(${precision})${zone ? ` WITH ${zone}` : ''}`;
  return {
    type: zone ? types.timestamptz(precision) : types.timestamp(precision),
    // With nanoseconds, the engine reaches only from 1677 to 2262.
    mayExceedType: precision > 6 || undefined,
    sql: momentSql(name, precision, zone ? 'TO_TIMESTAMP_TZ' : 'TO_TIMESTAMP'),
  };
}

function momentSql(
  name: string,
  precision: number,
  parser: 'TO_DATE' | 'TO_TIMESTAMP' | 'TO_TIMESTAMP_TZ',
): OracleType {
  const zoned = parser === 'TO_TIMESTAMP_TZ';
  const mask = `S${SECONDS}${parser === 'TO_DATE' ? '' : '.FF9'}${zoned ? ' TZH:TZM' : ''}`;
  const bind = (text: string): string => `${parser}(${text}, '${mask}')`;

  const encode = (text: string): string | Misfit => {
    const [, year, day, clock = '00:00:00', fraction = '', hours = '+00', minutes = '00', era] =
      MOMENT.exec(text) ?? [];
    if (!year || (era && Number(year) > EARLIEST_BC))
      return new Misfit('Oracle has the years 4712 BC to 9999');
    if (/[1-9]/.test(fraction.slice(precision))) return new Misfit('it would be rounded');
    const date = `${era ? '-' : ''}${year}${day}`;
    if (date > '1582-10-04' && date < '1582-10-15') return new Misfit("Oracle's calendar skips that day");
    // Oracle has no year 0, so its leap years before Christ are not the engine's.
    if (era && day === '-02-29') return new Misfit("Oracle's calendar lacks that day");
    const nanoseconds = parser === 'TO_DATE' ? '' : `.${fraction.padEnd(9, '0').slice(0, 9)}`;
    return `${date} ${clock}${nanoseconds}${zoned ? ` ${hours}:${minutes}` : ''}`;
  };

  return {
    name,
    binds: 'text',
    bind,
    encode,
    read(column) {
      const value = zoned ? `SYS_EXTRACT_UTC(${column})` : column;
      const shown = (era: string): string => {
        const tail = `${zoned ? '+00' : ''}${era}`;
        return `TO_CHAR(${value}, '${SECONDS}${precision > 0 ? `.FF${precision}` : ''}${tail && `"${tail}"`}')`;
      };
      return `CASE WHEN ${value} < DATE '0001-01-01' THEN ${shown(' BC')} ELSE ${shown('')} END`;
    },
    literal(text) {
      const encoded = encode(text);
      return encoded instanceof Misfit ? undefined : bind(quoteText(encoded));
    },
    ...ORDERED,
  };
}
