export default {
  variables: ['BROKEN_URL'],
  async start({ spawn }) {
    await spawn(process.execPath, ['-e', 'console.error("bad", "configuration"); process.exit(1)']);
    return {};
  },
  ready: async () => false,
};
