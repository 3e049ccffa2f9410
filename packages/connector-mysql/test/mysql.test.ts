import { expect, test } from '@jest/globals';
import { OptionReader } from '@millrace/core';
import { constantOf, withConstants } from '../src/driver/rows.js';
import { readServer } from '../src/driver/server.js';
import { mysql } from '../src/index.js';
import { declared } from '../src/types/declared.js';

const column = (type: string) => ({ name: 'v', ...declared(type, { booleans: true }) });

test('an option comes before the URL', () => {
  const options = { url: 'mariadb://app:p%2Fw@d@[::1]:3307/shop?ssl-mode=REQUIRED', user: 'other' };
  const server = readServer(new OptionReader(options, 'x'));
  expect(server).toMatchObject({
    host: '::1',
    port: 3307,
    database: 'shop',
    user: 'other',
    sslMode: 'required',
  });
  expect(server.password()).toBe('p/w@d');
});

test("another driver's harmless parameters are ignored with a warning", () => {
  const url = 'mysql://db/shop?reconnect=true&socket_timeout=5&sslMode=required';
  expect(readServer(new OptionReader({ url }, 'x'))).toMatchObject({
    sslMode: 'required',
    warnings: [
      expect.stringMatching(/reconnect .* ignored/),
      expect.stringMatching(/socket_timeout .* ignored/),
    ],
  });
});

test.each([
  ...[
    'sslaccept=strict',
    'useSSL=true',
    'allowPublicKeyRetrieval=false',
    'socketPath=/s',
    'zero-date=null',
  ].map((parameter) => `mysql://app:hunter2@db/shop?${parameter}`),
  'mysql://app:hunter2?@db/shop',
  'postgres://app:hunter2@db',
  'mysql://app:hunter2@db/shop?ssl=true',
  'mysql://app:hunter2@db/shop?ssl',
  'mysql://app:hunter2@db/shop?ssl-mode=',
  'mysql://app:hunter2@db/shop?ssl-mode%3Drequired',
  'mysql://app:hunter2@db?database=shop?ssl-mode=required',
  'mysql://app:hunter2@db/shop?ssl-mode=disabled&sslMode=VERIFY_IDENTITY',
])('%s is refused without its password', (url) => {
  const error = { code: 'INVALID_CONFIG', message: expect.not.stringContaining('hunter2') };
  expect(() => mysql({ url })).toThrow(expect.objectContaining(error));
});

test('a ? in a name, a string or a value is no parameter', () => {
  const parameters = ["?\\'", '$&'].map((text) => ({ column: column('text'), text }));
  expect(withConstants("SET `a``?'` = ?, b = ? WHERE c = '\\\\' AND d = 'it''s ?'", parameters)).toBe(
    "SET `a``?'` = '?\\\\''', b = '$&' WHERE c = '\\\\' AND d = 'it''s ?'",
  );
});

test.each([
  ['1.5e3', '1500'],
  ['-12e-4', '-0.0012'],
  ['.50', '0.5'],
  ['0e9', '0'],
])('the decimal %s is spelled %s, so that it passes through no double', (text, spelled) => {
  expect(constantOf(column('decimal(65,4)'), text)).toBe(spelled);
});

test.each(['int', 'decimal(9,2)', 'double', 'year', 'bit(8)', 'date', 'time', "enum('1')"])(
  'a %s takes no SQL for a value',
  (type) => expect(() => constantOf(column(type), "1' OR 1")).toThrow(/column v/),
);
