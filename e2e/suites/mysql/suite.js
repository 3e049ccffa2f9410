export default { services: ['mariadb'] };
