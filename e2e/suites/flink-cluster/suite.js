export default {
  slow: true,
  build: true,
  services: ['flink-cluster', 'postgres', 'kafka'],
  prepare: async (env) => ({ MILLRACE_TEST_FLINK_GATEWAY_URL: env.MILLRACE_TEST_FLINK_CLUSTER_GATEWAY_URL }),
};
