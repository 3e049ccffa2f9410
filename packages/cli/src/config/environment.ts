import { statSync } from 'node:fs';
import { join } from 'node:path';
import { parseEnv } from 'node:util';
import { MillraceError } from '@millrace/core';
import { readText } from '../text-input.js';

/** A variable that is already set wins. Drivers see the rest too, so PGPASSWORD may stand in the file. */
export async function loadDotEnv(directory: string): Promise<void> {
  const path = join(directory, '.env');
  // Python's virtual environments are often directories of this name.
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return;
  for (const [name, value] of Object.entries(parseEnv(await readText(path))))
    process.env[name] ??= value as string;
}

/** Fills in `${NAME}` and `${NAME:-default}`. `$${` is a plain `${`. `where` completes "… uses". */
export function interpolate(text: string, where: string): string {
  return text.replace(
    /\$\$\{|\$\{(?:([A-Za-z_]\w*)(?::-([^}]*))?\})?/g,
    (match, name?: string, fallback?: string) => {
      if (match === '$${') return '${';
      if (name === undefined) {
        throw new MillraceError(
          'INVALID_CONFIG',
          `${where} has a '\${' that starts no \${NAME}. Write '$\${' for a plain one`,
        );
      }
      const value = fallback === undefined ? process.env[name] : process.env[name] || fallback;
      if (value !== undefined) return value;
      throw new MillraceError(
        'INVALID_CONFIG',
        `${where} uses the variable ${name}, which is not set. Set it in the environment or in .env`,
      );
    },
  );
}
