/** Checks a piece of JSON and gives it typed, or throws a `ShapeFault` that names `path`. */
export type Shape<T> = (json: unknown, path: string) => T;

export class ShapeFault extends Error {}

function scalar<T>(expected: string, accepts: (json: unknown) => boolean): Shape<T> {
  return (json, path) => {
    if (accepts(json)) return json as T;
    throw new ShapeFault(`${path || 'it'} is ${json === undefined ? 'missing' : `not ${expected}`}`);
  };
}

export const text: Shape<string> = scalar('a text', (json) => typeof json === 'string');
export const flag: Shape<boolean> = scalar('true or false', (json) => typeof json === 'boolean');
export const integer: Shape<number> = scalar('a whole number', Number.isSafeInteger);

const wide = scalar<number | bigint>(
  'a 64-bit number',
  (json) => Number.isSafeInteger(json) || (typeof json === 'bigint' && BigInt.asIntN(64, json) === json),
);
export const long: Shape<bigint> = (json, path) => BigInt(wide(json, path));

const anyList = scalar<unknown[]>('a list', Array.isArray);
const anyObject = scalar<Record<string, unknown>>(
  'an object',
  (json) => typeof json === 'object' && json !== null && !Array.isArray(json),
);

export function oneOf<const T extends string>(...choices: readonly T[]): Shape<T> {
  return scalar(choices.join(' or '), (json) => choices.includes(json as T));
}

export function optional<T>(shape: Shape<T>): Shape<T | undefined> {
  return (json, path) => (json === undefined || json === null ? undefined : shape(json, path));
}

export function listOf<T>(item: Shape<T>): Shape<T[]> {
  return (json, path) => anyList(json, path).map((each, index) => item(each, `${path}[${index}]`));
}

export function mapOf<T>(value: Shape<T>): Shape<Record<string, T>> {
  return (json, path) =>
    Object.fromEntries(
      Object.entries(anyObject(json, path)).map(([key, each]) => [key, value(each, `${path}.${key}`)]),
    );
}

/** Keys that it does not list are kept as they are. */
export function objectOf<T extends object>(members: { [Key in keyof T]: Shape<T[Key]> }): Shape<T> {
  const shapes = Object.entries<Shape<unknown>>(members);
  return (json, path) => {
    const checked = { ...anyObject(json, path) };
    for (const [key, shape] of shapes) {
      const member = shape(checked[key], path ? `${path}.${key}` : key);
      if (key in checked) checked[key] = member;
    }
    return checked as T;
  };
}
