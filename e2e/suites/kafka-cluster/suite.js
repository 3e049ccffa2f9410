import { installOtherClient } from '../kafka/suite.js';

export default {
  slow: true,
  services: ['kafka-cluster', 'schema-registry', 'postgres'],
  install: installOtherClient,
  prepare: async (env) => ({ MILLRACE_TEST_KAFKA_BROKERS: env.MILLRACE_TEST_KAFKA_CLUSTER_BROKERS }),
};
