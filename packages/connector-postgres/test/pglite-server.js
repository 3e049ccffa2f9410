// Serves an empty PGlite on loopback, and prints its address. It ends when its standard input does.
import { PGlite } from '@electric-sql/pglite';
import { PGLiteSocketServer } from '@electric-sql/pglite-socket';

const server = new PGLiteSocketServer({ db: await PGlite.create(), host: '127.0.0.1', port: 0 });
await server.start();
console.log(server.getServerConn());
process.stdin.resume().on('end', () => process.exit());
