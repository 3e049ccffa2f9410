import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { Agent, createServer, request as forward } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { afterAll } from '@jest/globals';
import { s3 } from '@millrace/filesystem-s3';
import type { FileSystem } from '@millrace/table-store';
import { temporaryDirectory } from '../../packages/table-store/test/support.js';

const { env } = process;
// Without these, the SDK would look for a region and keys elsewhere, and then go to Amazon.
for (const name of ['ENDPOINT', 'BUCKET', 'ACCESS_KEY', 'SECRET_KEY'])
  if (!env[`MILLRACE_TEST_S3_${name}`]) throw new Error(`MILLRACE_TEST_S3_${name} is not set`);
export const ENDPOINT = env.MILLRACE_TEST_S3_ENDPOINT!;
export const KEYS = {
  's3.access-key': env.MILLRACE_TEST_S3_ACCESS_KEY!,
  's3.secret-key': env.MILLRACE_TEST_S3_SECRET_KEY!,
};

/** A warehouse of its own in the test bucket. `files` does not go through the table store or any proxy. */
export function useBucket() {
  const warehouse = `s3://${env.MILLRACE_TEST_S3_BUCKET}/${randomUUID()}`;
  const options = { ...KEYS, 's3.endpoint': ENDPOINT, 'fs.cache.directory': temporaryDirectory() };
  const connect = (more = {}) =>
    s3({ scheme: 's3', warehouse, options: { ...options, ...more }, session: {}, hasNoRivals: false });
  const files = connect();
  afterAll(() => files.close!());
  return { warehouse, options: { warehouse, ...options }, connect, files };
}

export async function objectsUnder(files: FileSystem, directory: string): Promise<string[]> {
  const entries = await files.list(directory);
  const paths = entries.map(async ({ name, isDirectory }) =>
    isDirectory ? objectsUnder(files, `${directory}/${name}`) : [`${directory}/${name}`],
  );
  return (await Promise.all(paths)).flat().sort();
}

export interface Call {
  readonly method: string;
  readonly url: string;
  /** It creates the file that commits a change to a table. */
  readonly isCommit: boolean;
}

export type Fault = 'drop request' | 'drop reply' | 'cut reply' | 'delay reply' | undefined;

/** A loopback proxy in front of an HTTP server. It lists the calls, and does to each what `fault` says. */
export async function useProxy(target = ENDPOINT) {
  const agent = new Agent({ keepAlive: true, timeout: 2000 });
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request as any;
    const isCommit =
      'if-none-match' in headers && /\/(snapshot-\d+|schema-\d+|v\d+\.metadata\.json)(\?|$)/.test(url);
    const call = { method, url, isCommit };
    proxy.calls.push(call);
    if (proxy.lacksConditions && 'if-none-match' in headers) return response.writeHead(501).end();
    const fault = proxy.fault(call);
    try {
      if (fault === 'drop request') throw new Error(fault);
      const body = await buffer(request);
      const [reply] = await once(forward(target + url, { method, headers, agent }).end(body), 'response');
      const bytes = await buffer(reply);
      if (fault === 'drop reply') throw new Error(fault);
      if (fault === 'delay reply') await setTimeout(proxy.delay);
      response.writeHead(reply.statusCode, reply.headers);
      if (fault === 'cut reply')
        response.write(bytes.subarray(0, bytes.length >> 1), () => response.destroy());
      else response.end(bytes);
    } catch {
      response.destroy();
    }
  });
  afterAll(() => {
    server.close().closeAllConnections();
    agent.destroy();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const proxy = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    calls: [] as Call[],
    delay: 50,
    /** Plays a store that has no conditional put. */
    lacksConditions: false,
    fault: (() => undefined) as (call: Call) => Fault,
  };
  return proxy;
}

/** Loses the reply to every seventh commit, and harms a few of all other calls. */
export function unreliable() {
  const faults: Fault[] = ['drop reply', 'delay reply', 'drop request', 'cut reply'];
  let [calls, commits] = [0, 0];
  return ({ isCommit }: Call): Fault => {
    if (isCommit) return ++commits % 7 === 0 ? 'drop reply' : undefined;
    return ++calls % 150 === 0 ? faults[(calls / 150) % faults.length] : undefined;
  };
}
