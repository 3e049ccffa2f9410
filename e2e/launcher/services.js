import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { ComposeServer, dockerAnswers } from './compose.js';
import { discover } from './discover.js';
import { LocalServer } from './local.js';
import { ROOT } from './paths.js';
import { waitUntil } from './ports.js';

/**
 * @typedef {Record<string, string>} Variables
 *
 * @typedef {object} Service The default export of e2e/services/<name>.js.
 * @property {string[]} variables What tests read. If all are set already, nothing is started.
 * @property {string[]} [needs] Services to start first. Their variables are in `env`.
 * @property {boolean} [heavy] Stopped as soon as the next suite does not need it.
 * @property {boolean} [unprivileged] Under root, `run` and `spawn` act as `nobody`, who owns `dir`.
 * @property {number} [startSeconds] How long `ready` may take to succeed.
 * @property {() => Promise<unknown>} [install] Downloads the server. Its result is `installed` in `start`.
 * @property {(tools: { installed: unknown, dir: string, env: Variables, run: Function, spawn: Function }) => Promise<Variables>} start
 * @property {(tools: { env: Variables, up: Function }) => Promise<Variables>} [compose]
 * @property {(env: Variables) => Promise<unknown>} ready Throws until the server is ready for tests.
 */

const pick = (source, names) => Object.fromEntries(names.map((name) => [name, source[name]]));

/** Starts services, and stops the ones that it started. */
export class Services {
  closed = false;
  /** By name, in the order of starting. One that was given by the environment has no `server`. */
  #running = new Map();
  #project = `millrace-${randomBytes(4).toString('hex')}`;
  #stopping = Promise.resolve();
  #log;
  #given;
  #mode;

  /** With `own`, the environment's servers are passed over: for a test that restarts its server. */
  constructor({ own = false, log = () => {}, folder = join(ROOT, 'e2e/services') } = {}) {
    this.definitions = discover('service', folder);
    this.#log = log;
    this.#given = own ? {} : process.env;
    this.#mode = own ? 'local' : process.env.MILLRACE_SERVICES || 'auto';
    if (!['auto', 'local', 'compose'].includes(this.#mode)) {
      throw new Error(`MILLRACE_SERVICES must be auto, local or compose, not "${this.#mode}"`);
    }
  }

  /** Starts the named services and what they need, and gives the variables of them all. */
  async start(names) {
    const env = {};
    for (const name of names) Object.assign(env, this.#running.get(name)?.env ?? (await this.#start(name)));
    return env;
  }

  async #start(name) {
    const service = await this.definitions.load(name);
    if (service.variables.every((variable) => this.#given[variable])) {
      const env = pick(this.#given, service.variables);
      this.#log(`Using the ${name} of ${service.variables.join(', ')}`);
      await waitUntil(`${name} answers`, () => service.ready(env), { seconds: 10 });
      this.#running.set(name, { service, env });
      return env;
    }
    const needed = await this.start(service.needs ?? []);
    const inCompose = await this.#runsInCompose(service);
    if (this.closed) throw new Error(`Interrupted before ${name} started`);
    const server = inCompose ? ComposeServer.create(service, this.#project) : LocalServer.create(service);
    const entry = { service, server };
    this.#running.set(name, entry);
    this.#log(`Starting ${name} ${inCompose ? 'with Compose' : 'as a local process'}`);
    try {
      const installed = inCompose ? undefined : await service.install?.();
      const tools = { ...server.tools(), env: needed, installed };
      entry.env = { ...needed, ...(await (inCompose ? service.compose(tools) : service.start(tools))) };
      await this.#ready(entry);
      return entry.env;
    } catch (cause) {
      const output = await server.output();
      await this.#stop(() => [name]);
      throw new Error(`${name} did not start: ${cause.message}\n${output}`.trim(), { cause });
    }
  }

  /** A container cannot reach the host's loopback, so what it needs must be in Compose too. */
  async #runsInCompose({ compose, needs = [] }) {
    if (!compose || this.#mode === 'local') return false;
    if (!needs.every((name) => this.#running.get(name).server instanceof ComposeServer)) return false;
    if (await dockerAnswers()) return true;
    if (this.#mode === 'compose')
      throw new Error('MILLRACE_SERVICES is compose, but no Docker engine answers');
    return false;
  }

  #ready({ service, server, env }) {
    return waitUntil(`${service.name} is ready`, () => service.ready(env), {
      seconds: service.startSeconds ?? 120,
      check: () => server.checkAlive(),
    });
  }

  /** Ends a server, by `signal` if one is given, and starts it again on the same ports and data. */
  async restart(name, signal) {
    const entry = this.#running.get(name);
    if (!entry?.server) throw new Error(`${name} was not started here, so it cannot be restarted`);
    await entry.server.restart(signal);
    await this.#ready(entry);
  }

  /** Stops the heavy services that `next` does not need, and whatever stands on them. */
  async makeRoomFor(next) {
    const wanted = new Set(next);
    for (const name of wanted) {
      for (const need of (await this.definitions.load(name)).needs ?? []) wanted.add(need);
    }
    await this.stop(
      [...this.#running.keys()].filter((n) => this.#running.get(n).service.heavy && !wanted.has(n)),
    );
  }

  /** Stops the named services and whatever stands on them. */
  stop(names) {
    return this.#stop(() => {
      const doomed = new Set(names);
      for (const [name, { service }] of this.#running) {
        if (service.needs?.some((need) => doomed.has(need))) doomed.add(name);
      }
      return [...this.#running.keys()].filter((name) => doomed.has(name));
    });
  }

  close() {
    this.closed = true;
    return this.#stop(() => [...this.#running.keys()]);
  }

  /** One stop at a time, so that a second caller waits for the first. A failure does not spare the rest. */
  #stop(choose) {
    const stopAll = async () => {
      const errors = [];
      for (const name of choose().reverse()) {
        const server = this.#running.get(name)?.server;
        this.#running.delete(name);
        await server?.stop().catch((error) => errors.push(error));
      }
      if (errors.length > 0) throw new AggregateError(errors, 'Some services could not be stopped');
    };
    return (this.#stopping = this.#stopping.then(stopAll, stopAll));
  }

  /** Leaves the servers running, and gives JSON from which `adopt` takes them over in another process. */
  release() {
    const started = [...this.#running].filter(([, { server }]) => server);
    this.#running.clear();
    return started.map(([name, { env, server }]) => ({ name, env, state: server.state }));
  }

  /** Takes over released servers, and clears away those that have died since. */
  async adopt(released) {
    const dead = [];
    for (const { name, env, state } of released) {
      const server = state.kind === 'compose' ? new ComposeServer(state) : new LocalServer(state);
      this.#project = state.project ?? this.#project;
      this.#running.set(name, { service: await this.definitions.load(name), env, server });
      try {
        server.checkAlive();
      } catch {
        dead.push(name);
      }
    }
    await this.stop(dead);
  }
}
