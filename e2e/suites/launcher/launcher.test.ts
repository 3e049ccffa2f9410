import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test } from '@jest/globals';
import { freePort, portAnswers, ROOT, run, Services } from '@millrace/e2e';

const folder = join(ROOT, 'e2e/suites/launcher/services');
let services;
afterEach(async () => {
  delete process.env.ECHO_PORT;
  await services?.close();
});

test('a service is started, survives a restart, and leaves nothing', async () => {
  services = new Services({ folder, own: true });
  const env = await services.start(['echo']);
  await services.restart('echo', 'SIGKILL');
  await portAnswers(env.ECHO_PORT);
  await services.close();
  await expect(portAnswers(env.ECHO_PORT)).rejects.toThrow('ECONNREFUSED');
  expect(existsSync(env.ECHO_DIR)).toBe(false);
});

test('a heavy service runs only while the next suite needs it', async () => {
  services = new Services({ folder, own: true });
  const env = await services.start(['echo']);
  await services.makeRoomFor(['echo']);
  await portAnswers(env.ECHO_PORT);
  await services.makeRoomFor([]);
  await expect(portAnswers(env.ECHO_PORT)).rejects.toThrow('ECONNREFUSED');
});

test("the environment's server is used and left running", async () => {
  services = new Services({ folder, own: true });
  const { ECHO_PORT } = await services.start(['echo']);
  process.env.ECHO_PORT = ECHO_PORT;
  const guest = new Services({ folder });
  expect(await guest.start(['echo'])).toEqual({ ECHO_PORT });
  await guest.close();
  await portAnswers(ECHO_PORT);
});

test('a server that fails to start is an error that shows its output', async () => {
  services = new Services({ folder, own: true });
  await expect(services.start(['broken'])).rejects.toThrow(/broken did not start[^]*bad configuration/);
});

test("an environment's server that does not answer is an error", async () => {
  process.env.ECHO_PORT = String(await freePort());
  await expect(new Services({ folder }).start(['echo'])).rejects.toThrow(/echo answers.*ECONNREFUSED/);
});

test('an unknown suite is wrong usage', async () => {
  await expect(run(process.execPath, ['e2e/bin/e2e.js', 'nope'], { cwd: ROOT })).rejects.toThrow(
    /status 2\nThere is no suite "nope"/,
  );
});

test('Ctrl-C stops what a command started', async () => {
  const script = `import { command } from '@millrace/e2e';
    await command(async (services) => {
      console.log((await services.start(['postgres'])).MILLRACE_TEST_POSTGRES_URL);
      await new Promise(() => setInterval(() => {}, 1000));
    });`;
  const env = { ...process.env, MILLRACE_TEST_POSTGRES_URL: '' };
  const child = spawn(process.execPath, ['--input-type=module', '-e', script], { cwd: ROOT, env });
  const [line] = await once(child.stdout, 'data');
  const { port } = new URL(String(line));
  await portAnswers(port);
  child.kill('SIGINT');
  expect(await once(child, 'exit')).toEqual([130, null]);
  await expect(portAnswers(port)).rejects.toThrow('ECONNREFUSED');
});
