import { MillraceError, OptionReader, parsers, percentDecoded, type Parser } from '@millrace/core';
import type { Reading } from '../types/reading.js';

const SSL_MODE = parsers.choice('disabled', 'preferred', 'required', 'verify_ca', 'verify_identity');
const URL_FORM =
  /^(?:mysql|mariadb):\/\/(?:([^:/?#]*)(?::([^/?#]*))?@)?(?:\[([^\]]+)\]|([^:/?#@,]*))(?::(\d*))?(?:\/([^?#@]*))?(?:\?([^#@]*))?$/;

/** Other drivers' parameters that say which server is reached, as whom, or how safely. */
const BEARS_ON_SAFETY =
  /ssl|tls|auth|cert|crypt|secur|verif|require|trust|public_?key|read_?only|socket_?path|unix|^db|pass|user(name)?$/i;

/** Where and how to connect, and what else a URL may say. */
export interface Server {
  readonly host: string;
  readonly port: number;
  readonly socket: string | undefined;
  readonly database: string | undefined;
  readonly user: string | undefined;
  /** A function, so that printing a catalog cannot show it. */
  readonly password: () => string | undefined;
  readonly sslMode: NonNullable<ReturnType<typeof SSL_MODE.parse>>;
  readonly sslFiles: Readonly<Record<'ca' | 'cert' | 'key', string | undefined>>;
  /** In milliseconds. */
  readonly connectTimeout: number;
  readonly reading: Reading;
  readonly warnings: readonly string[];
}

/** An option comes before the URL's part of the same name. */
export function readServer(reader: OptionReader): Server {
  const url = new OptionReader(urlParts(reader.optional('url', parsers.string)), "the mysql connector's url");
  const read = <T>(key: string, parser: Parser<T>): T | undefined => {
    const inUrl = url.optional(key, parser);
    return reader.optional(key, parser) ?? inUrl;
  };
  const text = (key: string): string | undefined => read(key, parsers.string);
  const [password, ca] = [text('password'), text('ssl-ca')];
  const warnings: string[] = [];
  const server: Server = {
    host: text('host') ?? 'localhost',
    port: read('port', parsers.integer(1, 65_535)) ?? 3306,
    socket: text('socket'),
    database: text('database'),
    user: text('user'),
    password: () => password,
    sslMode: read('ssl-mode', SSL_MODE) ?? (ca ? 'verify_ca' : 'preferred'),
    sslFiles: { ca, cert: text('ssl-cert'), key: text('ssl-key') },
    connectTimeout: read('connect-timeout', parsers.duration) ?? 10_000,
    reading: {
      booleans: read('tinyint1', parsers.choice('boolean', 'integer')) !== 'integer',
      zeroDates: read('zero-dates', parsers.choice('error', 'null', 'text', 'reject')) ?? 'error',
    },
    warnings,
  };
  url.rejectUnknown((name) => {
    // Other drivers put no hyphen in a name, so one that has it is a slip in one of ours.
    if (!/^\w+$/.test(name)) return false;
    if (BEARS_ON_SAFETY.test(name))
      throw new MillraceError(
        'INVALID_CONFIG',
        `The parameter ${name} in the mysql connector's url bears on safety, and is not supported. TLS is asked for as in ssl-mode=verify_identity`,
      );
    warnings.push(`The parameter ${name} in the mysql connector's url is ignored`);
    return true;
  });
  return server;
}

/** No error quotes the URL, since it may hold a password. */
function urlParts(url: string | undefined): Record<string, string> {
  if (url === undefined) return {};
  const match = URL_FORM.exec(url.trim());
  if (!match) {
    throw new MillraceError(
      'INVALID_CONFIG',
      "The option 'url' of the mysql connector must look like mysql://user:password@host:3306/database. " +
        'Write /, ? and # in a password as %2F, %3F and %23',
    );
  }
  const [, user, password, ipv6, host, port, database, query = ''] = match;
  const pairs = query.split('&').map((pair) => pair.split(/=(.*)/s));
  refuseLostTls(pairs);
  const parts = [...Object.entries({ user, password, host: ipv6 ?? host, port, database }), ...pairs];
  return Object.fromEntries(
    parts.flatMap(([key = '', value]) => (value ? [[key, percentDecoded(value)]] : [])),
  );
}

/** A parameter for TLS would go unread if it had no value, stood inside another's, or had two spellings. */
function refuseLostTls(pairs: readonly (readonly string[])[]): void {
  const spellings = new Map<string, string>();
  const refusal = (fault: string): MillraceError =>
    new MillraceError('INVALID_CONFIG', `A parameter for TLS in the mysql connector's url ${fault}`);
  for (const [name = '', value = ''] of pairs) {
    if (name !== 'password' && /[?;][\w-]*(ssl|tls)[\w-]*=/i.test(value))
      throw refusal('needs a & before it');
    if (!/ssl|tls/i.test(name)) continue;
    const key = name.toLowerCase().replace('-', '');
    // An empty path means that there is no such file.
    if (!value && !/^ssl(ca|cert|key)$/.test(key)) throw refusal('needs a value, as in ssl-mode=required');
    if ((spellings.get(key) ?? name) !== name) throw refusal('is given in two spellings');
    spellings.set(key, name);
  }
}

export function addressOf({ host, port, socket }: Pick<Server, 'host' | 'port' | 'socket'>): string {
  return socket ?? (host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`);
}
