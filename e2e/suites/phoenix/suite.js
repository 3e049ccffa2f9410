export default { services: ['phoenix'] };
