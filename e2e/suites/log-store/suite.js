export default { services: ['kafka'] };
