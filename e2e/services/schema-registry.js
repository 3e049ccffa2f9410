import { join } from 'node:path';
import { freePort, ROOT } from '../launcher/index.js';

const variables = (port) => ({ MILLRACE_TEST_SCHEMA_REGISTRY_URL: `http://127.0.0.1:${port}` });

/** Apicurio under Compose. Maven Central has no runnable registry, so a local run uses a test double. */
export default {
  variables: ['MILLRACE_TEST_SCHEMA_REGISTRY_URL'],

  async start({ spawn }) {
    const port = await freePort();
    await spawn(process.execPath, [join(ROOT, 'e2e/doubles/schema-registry.js'), String(port)]);
    return variables(port);
  },

  async compose({ up }) {
    const port = await freePort();
    await up({ SCHEMA_REGISTRY_PORT: port });
    return { MILLRACE_TEST_SCHEMA_REGISTRY_URL: `http://127.0.0.1:${port}/apis/ccompat/v7` };
  },

  async ready(env) {
    const response = await fetch(`${env.MILLRACE_TEST_SCHEMA_REGISTRY_URL}/subjects`);
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
  },
};
