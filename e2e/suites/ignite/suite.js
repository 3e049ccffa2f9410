export default { services: ['ignite'] };
