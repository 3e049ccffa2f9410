import { appendFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { maskSecrets } from '../secrets.js';

export const HISTORY_SIZE = 1000;

const QUOTED_OR_SPACE =
  /(\be'(?:[^'\\]|\\[^])*'|'[^']*'|"[^"]*"|\$(\w*)\$[^]*?\$\2\$)|(?:\s|--.*|\/\*[^]*?\*\/)+/gi;

/** Undefined when MILLRACE_HISTORY is empty, which switches the file off. */
export function historyFile(): string | undefined {
  return (process.env.MILLRACE_HISTORY ?? join(homedir(), '.millrace_history')) || undefined;
}

/** Whole statements, each on one line so that one key press recalls it. */
export class History {
  /** Newest first, as readline wants them. */
  readonly entries: string[] = [];

  constructor(private readonly file: string | undefined) {
    this.withFile((path) => {
      const lines = readFileSync(path, 'utf8').split('\n').filter(Boolean);
      const kept = lines.slice(-HISTORY_SIZE);
      this.entries.push(...kept.toReversed());
      if (lines.length > 2 * HISTORY_SIZE) writeFileSync(path, `${kept.join('\n')}\n`);
    });
  }

  /** Leaves out what may hold a secret, what starts with a space, and what cannot be put on one line. */
  add(input: string): void {
    const line = input.replace(QUOTED_OR_SPACE, (_, quoted?: string) => quoted ?? ' ').trim();
    const isPrivate = input.startsWith(' ') || maskSecrets(line) !== line || /\bcreate catalog\b/i.test(line);
    if (isPrivate || line === '' || line === this.entries[0] || /\p{Cc}/u.test(line)) return;
    this.entries.unshift(line);
    this.entries.length = Math.min(this.entries.length, HISTORY_SIZE);
    this.withFile((path) => {
      mkdirSync(dirname(path), { recursive: true });
      appendFileSync(path, `${line}\n`, { mode: 0o600 });
    });
  }

  private withFile(work: (path: string) => void): void {
    try {
      if (this.file !== undefined) work(this.file);
    } catch {
      // The shell works without a history file, as in a container with no home.
    }
  }
}
