const SECONDS_PER_DAY = 86_400n;
const DAYS_PER_ERA = 146_097;
const INFINITE_DAYS = 2 ** 31 - 1;
const INFINITE_TICKS = 2n ** 63n - 1n;

const pad = (value: number | bigint, digits = 2): string => String(value).padStart(digits, '0');

export function isoDate(days: number): string {
  if (Math.abs(days) >= INFINITE_DAYS) return days > 0 ? 'infinity' : '-infinity';
  // The calendar repeats every 400 years, which brings any day within the range of Date.
  const eras = Math.floor(days / DAYS_PER_ERA);
  const date = new Date((days - eras * DAYS_PER_ERA) * 86_400_000);
  const year = date.getUTCFullYear() + eras * 400;
  const digits = year >= 0 && year <= 9999 ? pad(year, 4) : (year < 0 ? '-' : '+') + pad(Math.abs(year), 6);
  return `${digits}-${pad(date.getUTCMonth() + 1)}-${pad(date.getUTCDate())}`;
}

/** A tick is 10 to the power of `-digits` seconds. */
export function isoTime(ticks: bigint, digits: number): string {
  const perSecond = 10 ** digits;
  const seconds = Math.floor(Number(ticks) / perSecond);
  const rest = Number(ticks) % perSecond;
  const fraction = rest === 0 ? '' : `.${pad(rest, digits).replace(/0+$/, '')}`;
  return `${pad(Math.floor(seconds / 3600))}:${pad(Math.floor(seconds / 60) % 60)}:${pad(seconds % 60)}${fraction}`;
}

export function isoOffset(seconds: number): string {
  return (seconds < 0 ? '-' : '+') + isoTime(BigInt(Math.abs(seconds)), 0).replace(/:00$/, '');
}

export function isoTimestamp(ticks: bigint, digits: number, zone = ''): string {
  if (ticks >= INFINITE_TICKS) return 'infinity';
  if (ticks <= -INFINITE_TICKS) return '-infinity';
  const perDay = SECONDS_PER_DAY * BigInt(10 ** digits);
  const time = ((ticks % perDay) + perDay) % perDay;
  return `${isoDate(Number((ticks - time) / perDay))}T${isoTime(time, digits)}${zone}`;
}
