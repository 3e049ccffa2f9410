import { expect, test } from '@jest/globals';
import {
  didYouMean,
  isRetryable,
  mapConcurrently,
  MillraceError,
  OptionReader,
  parsers,
  types,
  valueToText,
  withRetries,
  type DataType,
  type Value,
} from '@millrace/core';

test.each<[Exclude<Value, null>, DataType, string]>([
  [-0, types.double, '-0'],
  ['-000043-03-15', types.date, '0044-03-15 BC'],
  ['+012345-01-01T00:00:00', types.timestamp(), '12345-01-01T00:00:00'],
  [new Uint8Array([9, 0, 255]).subarray(1), types.binary, '\\x00ff'],
  [['a"\\', null, 'NULL'], types.array(types.string), '{"a\\"\\\\",NULL,"NULL"}'],
  [new Map([[1n, ['x']]]), types.map(types.bigint, types.array(types.string)), '[{"key":"1","value":["x"]}]'],
])('the text form of %p', (value, type, text) => {
  expect(valueToText(value, type)).toBe(text);
});

test('options are read in either spelling, and a misspelt one is named', () => {
  const reader = new OptionReader({ poolSize: 3, timeout: '1.5 s', timeuot: 1 }, 'a test');
  expect([
    reader.required('pool-size', parsers.integer(1)),
    reader.optional('timeout', parsers.duration),
  ]).toEqual([3, 1500]);
  expect(() => reader.required('pool-size', parsers.boolean)).toThrow(
    /'pool-size' of a test must be true or false/,
  );
  expect(() => reader.rejectUnknown()).toThrow(
    /'timeuot' is not an option of a test. Did you mean timeout\?/,
  );
  expect(didYouMean('colour', ['timeout'])).toBe('');
});

test("an error's SQL stays out of what a logger prints", () => {
  const error = new MillraceError('SYNTAX_ERROR', 'Bad', {
    position: { sql: "password = 'secret'", offset: 0 },
  });
  expect(error.position?.offset).toBe(0);
  expect(JSON.stringify(error)).not.toContain('secret');
});

test('concurrent work starts nothing after a failure, and waits for what is under way', async () => {
  const ended: number[] = [];
  const work = async (item: number) => {
    if (item === 1) throw new Error('failed');
    await new Promise((resolve) => setTimeout(resolve, 5));
    ended.push(item);
  };
  await expect(mapConcurrently([0, 1, 2, 3], 2, work)).rejects.toThrow('failed');
  expect(ended).toEqual([0]);
});

test('failed work is repeated only for as long as the caller allows', async () => {
  const lost = new MillraceError('CONNECTION_FAILED', 'Lost', { retryable: true });
  const failingUntil = (last: number, error: Error) => async (attempt: number) => {
    if (attempt < last) throw error;
    return attempt;
  };
  const mayRetry = (error: unknown, attempt: number) => attempt < 3 && isRetryable(error);
  expect(await withRetries({ initial: 1 }, failingUntil(3, lost), mayRetry)).toBe(3);
  await expect(withRetries({ initial: 1 }, failingUntil(4, lost), mayRetry)).rejects.toBe(lost);
  await expect(withRetries({ initial: 1 }, failingUntil(2, new Error('Bug')), mayRetry)).rejects.toThrow(
    'Bug',
  );
});
