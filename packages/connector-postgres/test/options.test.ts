import { expect, test } from '@jest/globals';
import { postgres } from '@millrace/connector-postgres';
import { OptionReader } from '@millrace/core';
import { readServer } from '../src/driver/server.js';

function read(options: Record<string, unknown>, env = {}) {
  const server = readServer(new OptionReader(options, 'the connector'), env);
  return { ...server, password: server.password() };
}

test.each([
  [
    'postgres://ann:p%40ss%2F@db:6432/sh%C3%B6p',
    { user: 'ann', password: 'p@ss/', host: 'db', port: 6432, database: 'shöp' },
  ],
  ['postgresql://ann:a@b:c+100%@db/shop', { password: 'a@b:c+100%', host: 'db', port: 5432 }],
  ['postgres://[::1]:5433', { host: '::1', port: 5433, database: undefined }],
  [
    'postgres:///shop?host=/run/postgresql&user=ann',
    { host: '/run/postgresql', database: 'shop', user: 'ann' },
  ],
  ['postgres://%2Frun%2Fpostgresql/shop', { host: '/run/postgresql' }],
  [
    'postgres://db/shop?sslmode=require&connect_timeout=3&options=-c%20a=b',
    { sslmode: 'require', connectTimeout: 3000, options: '-c a=b' },
  ],
  ['postgres://db/shop?ssl=true', { sslmode: 'verify-full' }],
])('reads %s', (url, expected) => {
  expect(read({ url })).toMatchObject(expected);
});

test('an option comes before the url, and the url before the environment', () => {
  const env = { PGHOST: 'env', PGUSER: 'env', PGDATABASE: 'env', PGPORT: '1', PGSSLMODE: 'verify-full' };
  expect(read({ url: 'postgres://url@url', host: 'option' }, env)).toMatchObject({
    host: 'option',
    user: 'url',
    database: 'env',
    port: 1,
    sslmode: 'verify-full',
  });
});

test.each([
  [{ url: 'mysql://ann:secret@db/shop' }, /must look like postgres:/],
  [{ url: 'postgres://ann:sec/ret@db/shop' }, /%2F/],
  [{ url: 'postgres://ann:12/secret@db/shop' }, /%2F/],
  [{ url: 'postgres://ann:secret@db/shop?sslmode=on' }, /sslmode in the url must be one of/],
  [{ poolsize: 2 }, /Did you mean pool-size/],
  [{ staging: 'off' }, /'auto', 'none'/],
])('refuses %j without showing a password', (options, message) => {
  expect(() => postgres(options)).toThrow(
    expect.objectContaining({ code: 'INVALID_CONFIG', message: expect.stringMatching(message) }),
  );
  expect(() => postgres(options)).not.toThrow(/sec\/?ret/);
});
