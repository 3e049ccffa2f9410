export default { build: true };
