export default {
  slow: true,
  services: ['phoenix'],
};
