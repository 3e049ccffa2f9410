/** The packages as users get them. It needs an npm registry for other people's packages. */
export default {
  services: ['postgres'],
  build: true,
};
