import { freePort, spawnNodes } from '../launcher/index.js';
import kafka, { formatNode, kafkaAnswers } from './kafka.js';

const BROKERS = [1, 2, 3];
const CONTROLLER = 9;

/** Three brokers, which `signalNode` knows by their ids, and a node `controller`. */
export default {
  variables: ['MILLRACE_TEST_KAFKA_CLUSTER_BROKERS', 'MILLRACE_TEST_KAFKA_CLUSTER_SUPERVISOR'],
  heavy: true,
  startSeconds: 480,

  install: kafka.install,

  async start(tools) {
    const addresses = {};
    for (const id of [...BROKERS, CONTROLLER]) addresses[id] = `127.0.0.1:${await freePort()}`;
    const node = async (id, role, listener) => {
      const settings = {
        'process.roles': role,
        'node.id': id,
        listeners: `${listener}://${addresses[id]}`,
        'controller.quorum.voters': `${CONTROLLER}@${addresses[CONTROLLER]}`,
        'controller.listener.names': 'CONTROLLER',
        'auto.create.topics.enable': false,
        // Leaders stay where they are, so that a test hits the one that it has looked up.
        'auto.leader.rebalance.enable': false,
        'default.replication.factor': 3,
        'min.insync.replicas': 2,
        'offsets.topic.num.partitions': 1,
        // So one broker coordinates every transaction.
        'transaction.state.log.num.partitions': 1,
        'log.cleaner.dedupe.buffer.size': 2 ** 23,
      };
      return ['java', '-Xmx384m', ...(await formatNode(tools, settings))];
    };
    const nodes = { controller: await node(CONTROLLER, 'controller', 'CONTROLLER') };
    for (const id of BROKERS) nodes[id] = await node(id, 'broker', 'PLAINTEXT');
    return {
      MILLRACE_TEST_KAFKA_CLUSTER_BROKERS: BROKERS.map((id) => addresses[id]).join(','),
      MILLRACE_TEST_KAFKA_CLUSTER_SUPERVISOR: await spawnNodes(tools, nodes),
    };
  },

  ready: (env) => kafkaAnswers(env.MILLRACE_TEST_KAFKA_CLUSTER_BROKERS, BROKERS.length),
};
