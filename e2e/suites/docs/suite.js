import oracle from '../oracle/suite.js';

/** The examples of the README, Getting started and the recipes. Oracle's runs on the stand-in. */
export default { services: ['postgres', 'kafka'], build: true, install: oracle.install };
