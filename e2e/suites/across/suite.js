export default { services: ['postgres', 'mariadb', 'kafka'], build: true };
