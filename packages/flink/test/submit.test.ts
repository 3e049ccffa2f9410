import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, test } from '@jest/globals';
import { submit, type Pipeline } from '@millrace/flink';

const statements = ["CREATE TABLE t WITH ('password' = 'hun''ter2')", 'INSERT INTO t'];
const job: Pipeline = { script: '', jars: [], reveal: () => ({ statements, secrets: ["hun'ter2"] }) };

/** Submits to a double of the gateway, which answers each request for a result with `result`. */
async function submitted(result: () => [number, object]) {
  const requests: string[] = [];
  const server = createServer(async (request, response) => {
    const { statement } = JSON.parse((await text(request)) || '{}');
    requests.push(statement ?? request.method);
    const [status, body] =
      request.method === 'GET' ? result() : [200, { sessionHandle: 's', operationHandle: 'o' }];
    response.writeHead(status, { connection: 'close' }).end(JSON.stringify(body));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const gateway = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const outcome = await submit(job, { gateway }).catch((error) => error);
  server.close();
  return { outcome, requests };
}

test('sends each statement once the one before is done, and closes its session', async () => {
  let asked = 0;
  const { outcome, requests } = await submitted(() => [
    200,
    asked++ === 0 ? { resultType: 'NOT_READY' } : { resultType: 'PAYLOAD', jobID: 'abc' },
  ]);
  expect(outcome).toBe('abc');
  expect(requests).toEqual(['POST', statements[0], 'GET', 'GET', statements[1], 'GET', 'DELETE']);
});

test("gives Flink's own error, without its frames or a secret", async () => {
  const trace = `<Exception on server side:\norg.a.Wrapper: Failed to fetchResults.\n\tat org.a.B.c(B.java:1)\nCaused by: org.a.Invalid: Bad option 'hun''ter2'\n\tat org.a.B.d(B.java:2)\n\t... 3 more`;
  const { outcome, requests } = await submitted(() => [500, { errors: ['Internal server error.', trace] }]);
  expect(outcome).toMatchObject({ code: 'EXTERNAL_ERROR', message: "Flink says: Bad option '***'" });
  expect(requests.at(-1)).toBe('DELETE');
});

test('refuses what is no URL of a gateway', async () => {
  await expect(submit(job, { gateway: 'a gateway' })).rejects.toMatchObject({ code: 'INVALID_CONFIG' });
});
