export default {
  slow: true,
  services: ['flink', 'postgres', 'mariadb', 'kafka', 'schema-registry'],
};
