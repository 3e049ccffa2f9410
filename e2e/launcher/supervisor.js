// The process behind nodes.js. It is the nodes' parent, so it signals no stranger, and leaves no restarted node behind.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';

const [file, port] = process.argv.slice(2);
const commands = new Map(Object.entries(JSON.parse(readFileSync(file, 'utf8'))));
const running = new Map();

function run(name) {
  if (running.has(name)) return running.get(name).kill('SIGCONT');
  const [program, ...args] = commands.get(name);
  const node = spawn(program, args, { stdio: 'inherit' });
  running.set(
    name,
    node.on('exit', () => running.delete(name)),
  );
  return true;
}

const freeze = (name) => running.get(name)?.kill('SIGSTOP');
const kill = (name) => running.get(name)?.kill('SIGKILL') && once(running.get(name), 'exit');
const actions = new Map(Object.entries({ run, freeze, kill }));

createServer(async (request, response) => {
  const [, name, action] = request.url.split('/');
  const isDone = request.method === 'POST' && commands.has(name) && (await actions.get(action)?.(name));
  response.writeHead(isDone ? 204 : 404, { connection: 'close' }).end();
}).listen(Number(port), '127.0.0.1', () => [...commands.keys()].forEach(run));

process.on('SIGTERM', () => Promise.all([...running.keys()].map(kill)).then(() => process.exit()));
