export default {
  slow: true,
  services: ['flink', 'postgres', 'kafka', 'schema-registry'],
};
