import { freePort, spawnNodes } from '../launcher/index.js';
import flink, { flinkClass } from './flink.js';

/** Flink in two processes, which `signalNode` knows as `jobmanager` and `taskmanager`. */
export default {
  variables: [
    'MILLRACE_TEST_FLINK_CLUSTER_URL',
    'MILLRACE_TEST_FLINK_CLUSTER_GATEWAY_URL',
    'MILLRACE_TEST_FLINK_CLUSTER_SUPERVISOR',
  ],
  heavy: true,
  startSeconds: 480,

  install: flink.install,

  async start(tools) {
    const ports = [await freePort(), await freePort(), await freePort()].map(String);
    const node = (role) => [role, ['java', ...flinkClass(tools, 'FlinkCluster'), role, ...ports]];
    const nodes = Object.fromEntries(['jobmanager', 'taskmanager'].map(node));
    return {
      MILLRACE_TEST_FLINK_CLUSTER_URL: `http://127.0.0.1:${ports[0]}`,
      MILLRACE_TEST_FLINK_CLUSTER_GATEWAY_URL: `http://127.0.0.1:${ports[1]}`,
      MILLRACE_TEST_FLINK_CLUSTER_SUPERVISOR: await spawnNodes(tools, nodes, {
        env: { AWS_EC2_METADATA_DISABLED: 'true' },
      }),
    };
  },

  async ready(env) {
    await flink.ready({ MILLRACE_TEST_FLINK_GATEWAY_URL: env.MILLRACE_TEST_FLINK_CLUSTER_GATEWAY_URL });
    const overview = await fetch(`${env.MILLRACE_TEST_FLINK_CLUSTER_URL}/overview`);
    if ((await overview.json()).taskmanagers !== 1) throw new Error('The task manager has not registered');
  },
};
