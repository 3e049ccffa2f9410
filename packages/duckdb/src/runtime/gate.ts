// A running query holds a thread of libuv's pool. One thread is left free for the host's own file I/O.
let free = Math.max(1, (Number(process.env.UV_THREADPOOL_SIZE) || 4) - 1);
const waiting: (() => void)[] = [];

/** Runs a native call when a thread may be spent on it. A call that is cancelled stops waiting. */
export async function throughGate<T>(signal: AbortSignal, call: () => Promise<T>): Promise<T> {
  signal.throwIfAborted();
  if (free > 0) free--;
  else await turn(signal);
  try {
    signal.throwIfAborted();
    return await call();
  } finally {
    const next = waiting.shift();
    if (next) next();
    else free++;
  }
}

function turn(signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const enter = (): void => {
      signal.removeEventListener('abort', leave);
      resolve();
    };
    const leave = (): void => {
      waiting.splice(waiting.indexOf(enter), 1);
      reject(new Error('Cancelled while waiting for a thread'));
    };
    signal.addEventListener('abort', leave, { once: true });
    waiting.push(enter);
  });
}
