import { flinkRefusal, type Column, type FlinkTable, type FlinkUse, type Properties } from '@millrace/core';

/** The options are Flink's own, but it has no seed: its random values differ from ours, and from run to run. */
export function flinkDatagen(
  columns: readonly Column[],
  properties: Properties,
  ends: boolean,
  { unbounded }: FlinkUse,
): FlinkTable {
  if ('seed' in properties) throw flinkRefusal("heed the option 'seed' of a datagen table");
  if (!ends && !unbounded)
    throw flinkRefusal("read an endless datagen table to its end. Give it 'number-of-rows'.");
  // Flink's batch mode takes a source for endless unless it has a number of rows.
  const lengths = columns.flatMap(({ name }) => {
    const [start, end] = ['start', 'end'].map((bound) => properties[`fields.${name}.${bound}`]);
    return start === undefined || end === undefined ? [] : [Number(BigInt(end) - BigInt(start)) + 1];
  });
  const rows = Math.min(Number(properties['number-of-rows'] ?? Infinity), ...lengths);
  return {
    jars: [],
    options: {
      connector: 'datagen',
      ...properties,
      'number-of-rows': rows < Infinity ? String(rows) : undefined,
    },
    columns,
  };
}
