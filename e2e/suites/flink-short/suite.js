/** What needs no server but Flink. */
export default {
  slow: true,
  services: ['flink'],
};
