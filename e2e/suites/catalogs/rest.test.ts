import { randomUUID } from 'node:crypto';
import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import {
  failure,
  filesUnder,
  KEYED,
  temporaryDirectory,
  useLake,
} from '../../../packages/table-store/test/support.js';
import { refusal, useGateway } from '../../doubles/rest-gateway.js';
import { authorization } from '../../doubles/signature-v4.js';
import { ENDPOINT, objectsUnder, useBucket } from '../../support/s3.js';

Object.assign(process.env, { AWS_EC2_METADATA_DISABLED: 'true', AWS_ENDPOINT_URL: ENDPOINT });
const bucket = useBucket();
const gateway = await useGateway(
  process.env.MILLRACE_TEST_ICEBERG_REST_URL!,
  bucket.warehouse,
  temporaryDirectory(),
);
const lake = useLake({ metastore: 'rest', uri: gateway.url });
const name = () => `n${randomUUID().slice(0, 8)}`;
const creations = () =>
  gateway.requests
    .filter(({ method, url }) => method === 'POST' && url.endsWith('/tables'))
    .map(({ body }) => JSON.parse(String(body)));

beforeEach(() => {
  gateway.requests.length = 0;
  gateway.check = () => undefined;
});
afterEach(() => {
  jest.restoreAllMocks();
  expect(gateway.denied.splice(0)).toEqual([]);
});

async function createAndMerge(db: Pick<typeof lake, 'run' | 'rows'>, t: string) {
  await db.run(
    `CREATE TABLE ${t} ${KEYED} PARTITIONED BY (bucket(2, id)); INSERT INTO ${t} VALUES (1, 1), (2, 2);
     MERGE INTO ${t} t USING (VALUES (2, 20), (3, 30)) s(id, n) ON t.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *`,
    { runId: name() },
  );
  expect((await db.rows(`FROM ${t}`)).join(' ')).toBe('1,1 2,20 3,30');
}

test('a token that ends at each commit is renewed, and the commit is made once', async () => {
  let [valid, used] = ['', false];
  gateway.check = ({ url, headers, body }) => {
    if (url === '/idp/token') {
      if (new URLSearchParams(String(body)).get('client_secret') !== 'right')
        return refusal(401, 'unknown client');
      return {
        status: 200,
        body: JSON.stringify({ access_token: (valid = randomUUID()), token_type: 'bearer' }),
      };
    }
    if (String(body).includes('add-snapshot') && (used = !used)) valid = '';
    return headers.authorization === `Bearer ${valid}` ? undefined : refusal(419, 'timed out');
  };
  const as = (secret: string) =>
    lake.open({
      'metastore.credential': `me:${secret}`,
      'metastore.oauth2-server-uri': `${gateway.url}/idp/token`,
    });
  const t = name();
  await createAndMerge(as('right'), t);
  expect(gateway.requests.filter(({ url }) => url === '/idp/token')).toHaveLength(3);
  expect(await as('right').rows(`SELECT count(*) FROM ${t}$snapshots`)).toEqual([[2n]]);
  await expect(as('wrong').rows(`FROM ${t}`)).rejects.toMatchObject(
    failure('PERMISSION_DENIED', 'unknown client'),
  );
});

test('every request is signed with SigV4, also with odd names in its path and its query', async () => {
  gateway.check = (request) => {
    const {
      authorization: given,
      'x-amz-security-token': token,
      'original-authorization': bearer,
    } = request.headers;
    const isRight = given === authorization(request, 'id', 'right', 'eu-test-1', 'glue');
    return isRight && token === 'session' && bearer === 'Bearer b'
      ? undefined
      : refusal(403, `bad signature, ${token}`);
  };
  const as = (secret: string) =>
    lake.open({
      'metastore.sigv4-enabled': true,
      'metastore.signing-name': 'glue',
      'metastore.signing-region': 'eu-test-1',
      'metastore.access-key-id': 'id',
      'metastore.secret-access-key': secret,
      'metastore.session-token': 'session',
      'metastore.token': 'b',
      'metastore.warehouse': "1:s3tablescatalog/it's a+b",
      'metastore.nested-namespaces': true,
    });
  const schema = `"${name()}.é(1)"`;
  await as('right').run(`CREATE SCHEMA ${schema}`);
  await createAndMerge(as('right'), `${schema}."t*~ü"`);
  await expect(as('wrong').rows('SHOW SCHEMAS')).rejects.toMatchObject(
    failure('PERMISSION_DENIED', 'signature, ***'),
  );
});

test('nested namespaces are schemas with dots, if that is asked for', async () => {
  const [db, top] = [lake.open({ 'metastore.nested-namespaces': true }), name()];
  await db.run(`CREATE SCHEMA "${top}.b.c"`);
  await createAndMerge(db, `"${top}.b.c".t`);
  expect(filesUnder(`${lake.warehouse}/${top}/b/c`, /parquet$/)).not.toEqual([]);
  const schemas = async (of: typeof db) =>
    (await of.rows('SHOW SCHEMAS')).flat().filter((each) => each.startsWith(top));
  expect(await schemas(db)).toEqual([top, `${top}.b`, `${top}.b.c`]);
  expect(await schemas(lake)).toEqual([top]);
  await db.run(
    `ALTER TABLE "${top}.b.c".t RENAME TO "${top}.b".u; DROP SCHEMA "${top}.b.c"; CALL lake.sys.compact('"${top}.b".u')`,
  );
  expect(await db.rows(`SHOW TABLES FROM lake."${top}.b"`)).toEqual([['u']]);
  expect(await schemas(db)).toEqual([top, `${top}.b`]);
  await expect(db.run(`CREATE SCHEMA "${top}..x"`)).rejects.toMatchObject(failure('INVALID_STATEMENT'));
});

test.each([1, 2, 3])(
  'a table of format version %i is staged, and appears with its rows in one commit',
  async (version) => {
    const t = name();
    const create = `CREATE TABLE ${t} PARTITIONED BY (id) WITH ('format-version' = '${version}') AS SELECT {'a': [1], 'b': 'x'} AS r, 7 AS id`;
    await lake.run(`EXPLAIN ${create}`);
    await lake.run(create, { dryRun: true });
    expect(creations()).toEqual([]);
    await lake.run(create);
    expect(creations()).toMatchObject([{ name: t, 'stage-create': true }]);
    expect(gateway.requests.filter(({ body }) => String(body).includes('"updates"'))).toHaveLength(1);
    await lake.run(`INSERT INTO ${t} VALUES (NULL, 8), (NULL, 8); DELETE FROM ${t} WHERE id = 8`);
    expect(await lake.rows(`SELECT r.a, r.b, id FROM ${t}`)).toEqual([[[1], 'x', 7]]);
    expect(await lake.rows(`SELECT value FROM ${t}$options WHERE key = 'format-version'`)).toEqual([
      [`${version}`],
    ]);
  },
);

test('where the server cannot stage, a table is created first, and dropped if its rows fail', async () => {
  let refusesRows = true;
  gateway.check = ({ method, url, body }) => {
    if (/"stage-create": true|assert-create/.test(String(body)))
      return refusal(400, 'stage-create is not supported');
    if (method === 'DELETE' && !url.endsWith('?purgeRequested=true'))
      return refusal(400, 'purge is required');
    return refusesRows && String(body).includes('add-snapshot') ? refusal(403, 'no rows') : undefined;
  };
  const [db, t] = [lake.open({ 'metastore.stage-create': false, 'metastore.purge': true }), name()];
  const create = `CREATE TABLE ${t} AS SELECT 1 AS id`;
  await expect(lake.run(create)).rejects.toMatchObject(failure('EXTERNAL_ERROR', "'metastore.stage-create'"));
  await expect(db.run(create)).rejects.toMatchObject(failure('PERMISSION_DENIED', 'no rows'));
  expect((await db.rows('SHOW TABLES')).flat()).not.toContain(t);
  refusesRows = false;
  await db.run(create, { runId: t });
  await db.run(create, { runId: t });
  expect(await db.rows(`FROM ${t}`)).toEqual([[1]]);
  await db.run(`DROP TABLE ${t}`, { onWarning: (message) => expect(message).toBeUndefined() });
  await createAndMerge(db, t);
});

// The catalog's own keys are of no use to the store, and its own region is another.
const VENDED = { ...bucket.options, 's3.secret-key': 'wrong', 'metastore.vended-credentials': true };

test("a table that the server places is reached with the server's keys, which are renewed", async () => {
  const [db, t] = [lake.open({ ...VENDED, warehouse: lake.warehouse }), name()];
  await createAndMerge(db, t);
  expect(creations()[0].location).toBeUndefined();
  expect(await objectsUnder(bucket.files, bucket.warehouse)).toContainEqual(
    expect.stringMatching(/parquet$/),
  );
  await db.run(`CALL lake.sys.compact('${t}'); CALL lake.sys.expire_snapshots('${t}', retain_max => 1)`);
  expect(gateway.keysUsed.size).toBe(1);
  // New files, which no cache can answer for. The server takes no commit from the future, so it comes first.
  await lake.open({ ...VENDED, warehouse: lake.warehouse }).run(`UPDATE ${t} SET n = -n`);
  const keys = gateway.keysUsed.size;
  const now = Date.now.bind(Date);
  jest.spyOn(Date, 'now').mockImplementation(() => now() + 3_600_001);
  expect(await db.rows(`SELECT sum(n) FROM ${t}`)).toEqual([[-51n]]);
  expect(gateway.keysUsed.size).toBe(keys + 1);
});

test("a table that we place is dropped with the server's keys", async () => {
  const [db, t] = [lake.open({ ...VENDED, 'metastore.table-location': 'warehouse' }), name()];
  await db.run(`CREATE TABLE ${t} AS SELECT 1 AS id`);
  const objects = () => objectsUnder(bucket.files, `${bucket.warehouse}/default`);
  expect(await objects()).not.toEqual([]);
  await db.run(`DROP TABLE ${t}`);
  expect(await objects()).toEqual([]);
});

test('a job follows one table into another, and its upkeep goes through the server', async () => {
  const [source, t] = [name(), name()];
  await lake.run(
    `CREATE TABLE ${source} AS SELECT CAST(i AS INT) AS id FROM range(120) r(i); CREATE TABLE ${t} ${KEYED};
     INSERT INTO ${t} VALUES (0, 0)`,
  );
  const settings = {
    'execution.checkpointing.interval': '1 ms',
    'execution.stop-when-idle': true,
    'execution.batch-rows': 1,
  };
  const follow = () => lake.run(`INSERT INTO ${t} SELECT id, id FROM ${source}$changes`, { settings });
  await follow();
  expect((await lake.rows(`FROM ${t}$files`)).length).toBeLessThan(8);
  expect(await lake.rows(`SELECT tag_name FROM ${t}$tags`)).toEqual([['millrace-history-gap']]);
  await lake.run(`DELETE FROM ${source} WHERE id < 2`);
  await follow();
  await lake.run(`CALL lake.sys.expire_snapshots('${t}', retain_max => 1)`);
  expect(await lake.rows(`SELECT count(*), min(id) FROM ${t}`)).toEqual([[118n, 2]]);
  expect(await lake.rows(`FROM ${t}$tags`)).toEqual([]);
}, 300_000);
