export default { services: ['postgres'] };
