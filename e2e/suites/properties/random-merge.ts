import fc from 'fast-check';

// Few values, so that rows often match, repeat and are NULL. Both tables are (id, part, name, n).
const orNull = (...values: string[]) => fc.constantFrom(...values, 'NULL');
const id = fc.integer({ min: 0, max: 9 }).map(String);
const rest = [orNull('0', '1', '2'), orNull("'a'", "'A'", "'b'", "''"), orNull('-3', '0', '5', '7')];
const row = fc.tuple(fc.option(id, { nil: 'NULL', freq: 8 }), ...rest);

export const targetRows = (keyed: boolean) =>
  keyed
    ? fc.uniqueArray(fc.tuple(id, ...rest), { selector: ([key]) => key, maxLength: 8, size: 'max' })
    : fc.array(row, { maxLength: 10, size: 'max' });

export const sourceRows = fc.oneof(
  { weight: 3, arbitrary: fc.uniqueArray(row, { selector: ([key]) => key, maxLength: 6, size: 'max' }) },
  { weight: 1, arbitrary: fc.array(row, { maxLength: 6, size: 'max' }) },
);

const on = fc.constantFrom(
  't.id = s.id',
  's.id = t.id',
  't.id = s.id AND t.part = s.part',
  't.id = s.id AND t.n > 0',
  "t.id = s.id AND s.name <> 'a'",
  't.id = s.id + 1',
  't.id = s.id AND t.name IS NOT DISTINCT FROM s.name',
  't.id IS NOT DISTINCT FROM s.id',
  't.name = s.name AND t.n = s.n',
  't.id = s.id OR (t.n = s.n AND t.part = s.part)',
  't.id > s.id + 5',
);

const numberOf = (sides: string[]) =>
  fc.constantFrom('1', ...sides.flatMap((x) => [`${x}.n`, `${x}.n / 2`, `${x}.part`, `coalesce(${x}.n, 4)`]));

const conditionOf = (sides: string[]) => {
  const simple = fc.oneof(
    fc
      .tuple(numberOf(sides), fc.constantFrom('=', '<>', '<', '>='), numberOf(sides))
      .map((parts) => parts.join(' ')),
    fc.constantFrom(
      ...sides.flatMap((x) => [
        `${x}.name IS NULL`,
        `${x}.name < 'a'`,
        `${x}.id % 2 = 0`,
        `${x}.n NOT IN (0, 5)`,
      ]),
    ),
  );
  return fc.oneof(
    simple,
    fc.tuple(simple, fc.constantFrom('AND', 'OR', 'AND NOT'), simple).map((parts) => parts.join(' ')),
  );
};

/** Some columns, each with a value. A key is never assigned: whether keys collide on the way depends on row order. */
const valuesOf = (sides: string[], keyed: boolean) =>
  fc
    .record(
      {
        n: fc.oneof(
          numberOf(sides),
          fc.tuple(numberOf(sides), numberOf(sides)).map((terms) => terms.join(' + ')),
          fc.constantFrom('NULL', 'DEFAULT'),
        ),
        name: fc.constantFrom('NULL', "'new'", ...sides.flatMap((x) => [`${x}.name`, `${x}.name || '!'`])),
        part: fc.constantFrom('NULL', '0', ...sides.map((x) => `${x}.part`)),
        ...(keyed ? {} : { id: fc.constantFrom(...sides.map((x) => `${x}.id + 1`)) }),
      },
      { requiredKeys: [] },
    )
    .filter((values) => Object.keys(values).length > 0);

function changeOf(sides: string[], keyed: boolean) {
  const update = valuesOf(sides, keyed).map(
    (values) =>
      `UPDATE SET ${Object.entries(values)
        .map((pair) => pair.join(' = '))
        .join(', ')}`,
  );
  return fc.oneof(update, update, fc.constantFrom('DELETE', 'DELETE', 'DO NOTHING'));
}

function insertOf(keyed: boolean) {
  const key = keyed ? fc.constantFrom('coalesce(s.id, 50)', 'coalesce(s.id, 50) + 100') : fc.constant('s.id');
  const insert = fc.tuple(key, valuesOf(['s'], true)).map(([id, others]) => {
    const values = { ...others, id };
    return `INSERT (${Object.keys(values).join(', ')}) VALUES (${Object.values(values).join(', ')})`;
  });
  return fc.oneof({ weight: 5, arbitrary: insert }, { weight: 1, arbitrary: fc.constant('DO NOTHING') });
}

/** Only the last clause of a kind may lack a condition. */
const clausesOf = (kind: string, sides: string[], action: fc.Arbitrary<string>, most: number) =>
  fc
    .tuple(fc.array(fc.tuple(conditionOf(sides), action), { maxLength: most }), fc.boolean())
    .map(([clauses, open]) =>
      clauses.map(
        ([condition, then], i) =>
          `WHEN ${kind}${open && i === clauses.length - 1 ? '' : ` AND (${condition})`} THEN ${then}`,
      ),
    );

/** What follows `MERGE INTO target t USING source s`. */
export const mergeTail = (keyed: boolean) =>
  fc
    .tuple(
      on,
      clausesOf('MATCHED', ['t', 's'], changeOf(['t', 's'], keyed), 3),
      clausesOf('NOT MATCHED', ['s'], insertOf(keyed), 2),
      fc.oneof(fc.constant([]), clausesOf('NOT MATCHED BY SOURCE', ['t'], changeOf(['t'], keyed), 2)),
    )
    .filter(([, ...kinds]) => kinds.flat().length > 0)
    .map(([condition, ...kinds]) => [`ON ${condition}`, ...kinds.flat()].join('\n'));
