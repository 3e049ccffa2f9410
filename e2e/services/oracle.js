import oracledb from 'oracledb';
import { freePort } from '../launcher/index.js';

/** Oracle Database Free. It comes only as a container, so without Docker a server's URL must be given. */
export default {
  variables: ['MILLRACE_TEST_ORACLE_URL'],
  heavy: true,
  startSeconds: 600,

  async start() {
    throw new Error(
      'It needs Docker, or MILLRACE_TEST_ORACLE_URL=oracle://system:password@host:1521/service',
    );
  },

  async compose({ up }) {
    const port = await freePort();
    await up({ ORACLE_PORT: port });
    return { MILLRACE_TEST_ORACLE_URL: `oracle://system:millrace@127.0.0.1:${port}/FREEPDB1` };
  },

  async ready(env) {
    const { username, password, host, pathname } = new URL(env.MILLRACE_TEST_ORACLE_URL);
    const login = { user: decodeURIComponent(username), password: decodeURIComponent(password) };
    await (await oracledb.getConnection({ ...login, connectString: host + pathname })).close();
  },
};
