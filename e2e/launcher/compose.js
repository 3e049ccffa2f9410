import { join } from 'node:path';
import { run } from './commands.js';
import { ROOT } from './paths.js';

let answer;

export function dockerAnswers() {
  answer ??= run('docker', ['compose', 'version'])
    .then(() => run('docker', ['info'], { timeout: 15_000 }))
    .then(
      () => true,
      () => false,
    );
  return answer;
}

/** A service of e2e/docker-compose.yml, in a Compose project that belongs to one run. */
export class ComposeServer {
  static create({ name }, project) {
    return new ComposeServer({ kind: 'compose', project, service: name, env: {} });
  }

  constructor(state) {
    this.state = state;
  }

  #compose(...args) {
    const { project, env } = this.state;
    const file = join(ROOT, 'e2e/docker-compose.yml');
    return run('docker', ['compose', '--file', file, '--project-name', project, ...args], { env });
  }

  /** What a service's `compose` is given. `up` takes the values of the compose file's variables. */
  tools() {
    return {
      up: async (env = {}) => {
        this.state.env = env;
        await this.#compose('up', '--detach', '--no-deps', this.state.service);
      },
    };
  }

  checkAlive() {}

  output() {
    return this.#compose('logs', '--tail', '50', this.state.service).catch(() => '');
  }

  async restart() {
    await this.#compose('restart', this.state.service);
  }

  async stop() {
    await this.#compose('rm', '--stop', '--force', '--volumes', this.state.service);
    // The last one out removes the project's network.
    if ((await this.#compose('ps', '--all', '--quiet')).trim() === '') await this.#compose('down');
  }
}
