import { expect, test } from '@jest/globals';
import { postgres } from '@millrace/connector-postgres';
import { OptionReader } from '@millrace/core';
import { readServer } from '../src/driver/server.js';

function read(options: Record<string, unknown>, env = {}) {
  const server = readServer(new OptionReader(options, 'the connector'), env);
  return { ...server, ...server.addresses[0], password: server.password() };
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
  ['postgres://db/shop?sslMode=verify-full', { sslmode: 'verify-full', warnings: [] }],
  ['postgres://db/shop?ssl=require', { sslmode: 'require' }],
  ['postgres://db/shop?ssl=true&sslmode=require&', { sslmode: 'require' }],
  ['postgres://db/shop?sslcert=&sslkey=&sslrootcert=&options=', { sslcert: undefined, warnings: [] }],
  ['postgres://db/shop?sslcert=a.pem&sslkey=a.key', { sslcert: 'a.pem', sslkey: 'a.key' }],
  ['postgres://db/shop?password=a?ssl=b', { password: 'a?ssl=b' }],
  ['postgres://db/shop?requiressl=1', { sslmode: 'require' }],
  ['postgres://db/shop?sslmode=require&sslaccept=strict', { sslmode: 'verify-full' }],
  ['postgres://db?require_auth=!none,!password,!gss,!sspi,!oauth', { logins: ['md5', 'scram-sha-256'] }],
  [
    'postgres://a:1,[::1],c:3/shop?target_session_attrs=read-write',
    {
      addresses: [
        { host: 'a', port: 1 },
        { host: '::1', port: 5432 },
        { host: 'c', port: 3 },
      ],
      target: 'read-write',
    },
  ],
  ['postgres:///shop?host=a,b&port=7', { addresses: ['a', 'b'].map((host) => ({ host, port: 7 })) }],
  [
    'postgres://db/shop?schema=public&connection_limit=5',
    { warnings: [expect.stringContaining('schema'), expect.stringContaining('connection_limit')] },
  ],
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
  [{ url: 'postgres://ann:12?secret@db/shop?a=b' }, /%3F/],
  [{ url: 'postgres://db?ssl=yes' }, /ssl in the url must be/],
  [{ url: 'postgres://db?gssencmode=require' }, /gssencmode in the url/],
  [{ url: 'postgres://db?require_auth=md5,!none' }, /require_auth in the url/],
  [{ url: 'postgres://db?sslidentity=secret' }, /cannot heed sslidentity/],
  [{ url: 'postgres://db?targetServerType=primary' }, /cannot heed targetServerType/],
  [{ url: 'postgres://db?hostaddr=127.0.0.1' }, /cannot heed hostaddr/],
  [{ url: 'postgres://db?ssl' }, /ssl in the url .* needs a value/],
  [{ url: 'postgres://db?sslmode=' }, /sslmode in the url .* needs a value/],
  [{ url: 'postgres://db?channel_binding=&a=b' }, /channel_binding in the url .* needs a value/],
  [{ url: 'postgres://db?sslmode%3Drequire' }, /must look like/],
  [{ url: 'postgres://ann:12?secret@db' }, /%3F/],
  [{ url: 'postgres://db?schema=public?sslmode=require' }, /sslmode in the url .* needs a &/],
  [{ url: 'postgres://db?application_name=a;b=c;sslMode=require' }, /sslMode in the url .* needs a &/],
  [{ url: 'postgres://db?sslmode=prefer&ssl=true' }, /both requires TLS/],
  [{ url: 'postgres://db?ssl=false&requiressl=1' }, /both requires TLS/],
  [{ url: 'postgres://db?sslmode=require&sslcert=ca.pem' }, /needs sslkey/],
  [{ url: 'postgres://db?sslrootcert=system&sslmode=prefer' }, /system needs the sslmode/],
  [{ url: 'postgres://db?sslnegotiation=direct&sslmode=prefer' }, /direct needs the sslmode/],
  [{ url: 'postgres://a,b,c?port=1,2' }, /2 ports for 3 hosts/],
  [{ poolsize: 2 }, /Did you mean pool-size/],
  [{ staging: 'off' }, /'auto', 'none'/],
])('refuses %j without showing a password', (options, message) => {
  expect(() => postgres(options)).toThrow(
    expect.objectContaining({ code: 'INVALID_CONFIG', message: expect.stringMatching(message) }),
  );
  expect(() => postgres(options)).not.toThrow(/sec\/?ret/);
});
