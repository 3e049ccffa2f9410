import { MillraceError, parseOrThrow, parsers, type OptionReader, type Parser } from '@millrace/core';
import { UrlParameters } from './url.js';

const SSL_MODE = parsers.choice('disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full');
const CHANNEL_BINDING = parsers.choice('disable', 'prefer', 'require');
const TARGET = parsers.choice('any', 'read-write', 'read-only', 'primary', 'standby', 'prefer-standby');
const PORT = parsers.integer(1, 65_535);
const LOGINS = ['none', 'password', 'md5', 'scram-sha-256', 'gss', 'sspi', 'oauth'];
const TLS_VERSIONS = ['TLSv1', 'TLSv1.1', 'TLSv1.2', 'TLSv1.3'] as const;

type Parsed<P> = P extends Parser<infer T> ? T : never;
type SslMode = Parsed<typeof SSL_MODE>;
type TlsVersion = (typeof TLS_VERSIONS)[number];
export type Target = Parsed<typeof TARGET>;

const TLS_VERSION: Parser<TlsVersion> = {
  expects: `one of ${TLS_VERSIONS.join(', ')}`,
  parse: (text) => TLS_VERSIONS.find((version) => version.toLowerCase() === text.toLowerCase()),
};

const REQUIRE_AUTH: Parser<readonly string[]> = {
  expects: `a list of ${LOGINS.join(', ')}, with a ! before each or before none`,
  parse(text) {
    const [names, negated] = [text.split(','), text.startsWith('!')];
    const spelled = (login: string): string => (negated ? `!${login}` : login);
    if (!names.every((name) => LOGINS.map(spelled).includes(name))) return undefined;
    return LOGINS.filter((login) => names.includes(spelled(login)) !== negated);
  },
};

/** What `ssl=…` means to `pg` and to JDBC. */
const SSL: Readonly<Record<string, SslMode>> = {
  true: 'verify-full',
  1: 'verify-full',
  'no-verify': 'require',
  false: 'disable',
  0: 'disable',
};

export interface Address {
  readonly host: string;
  readonly port: number;
}

/** Where and how to connect. */
export interface Server {
  readonly addresses: readonly Address[];
  /** libpq's `target_session_attrs`. */
  readonly target: Target;
  readonly database: string | undefined;
  readonly user: string | undefined;
  /** Functions, so that printing a catalog cannot show them. */
  readonly password: () => string | undefined;
  readonly sslpassword: () => string | undefined;
  readonly sslmode: SslMode;
  readonly sslrootcert: string | undefined;
  readonly sslcert: string | undefined;
  readonly sslkey: string | undefined;
  readonly sslcrl: string | undefined;
  readonly sslnegotiation: 'postgres' | 'direct' | undefined;
  readonly tlsVersions: { readonly minVersion?: TlsVersion; readonly maxVersion?: TlsVersion };
  readonly channelBinding: Parsed<typeof CHANNEL_BINDING>;
  /** The ways to log in that `require_auth` allows, if it is given. */
  readonly logins: readonly string[] | undefined;
  readonly applicationName: string;
  readonly options: string | undefined;
  /** In milliseconds, for each address. */
  readonly connectTimeout: number;
  /** Of the URL's parameters that are ignored. */
  readonly warnings: readonly string[];
  /** Asks for a WAL sender, and not for an ordinary backend. */
  readonly replication?: 'database';
}

type Environment = Readonly<Record<string, string | undefined>>;

/** As in libpq, an option comes before the URL, and the URL before the environment. */
export function readServer(reader: OptionReader, env: Environment): Server {
  const url = new UrlParameters(reader.optional('url', parsers.string));
  const inherited = <T>(parameter: string, variable: string, parser: Parser<T>): T | undefined => {
    const inUrl = url.get(parameter);
    const text = inUrl ?? env[variable];
    return text ? parseOrThrow(parser, text, inUrl ? `${parameter} in the url` : variable) : undefined;
  };
  const text = (option: string, variable: string, parameter = option): string | undefined => {
    const otherwise = inherited(parameter, variable, parsers.string);
    return reader.optional(option, parsers.string) ?? otherwise;
  };

  // Nothing here speaks GSSAPI, so only the values that can do without it pass.
  inherited('gssencmode', 'PGGSSENCMODE', parsers.choice('disable', 'prefer'));
  inherited('sslcertmode', 'PGSSLCERTMODE', parsers.choice('allow'));
  // These ask for what is done anyway.
  for (const parameter of ['uselibpqcompat', 'sslsni', 'sslcompression']) url.get(parameter);

  const [password, sslpassword] = [text('password', 'PGPASSWORD'), url.get('sslpassword')];
  const sslrootcert = text('sslrootcert', 'PGSSLROOTCERT');
  const [sslcert, sslkey] = [text('sslcert', 'PGSSLCERT'), text('sslkey', 'PGSSLKEY')];
  // Node passes over a certificate that has no key, and to Prisma this one names the server's authority.
  if (url.get('sslcert') && !sslkey) {
    throw new MillraceError(
      'INVALID_CONFIG',
      "sslcert in the url of the postgres connector needs sslkey. Give the server's certificate as sslrootcert",
    );
  }
  const seconds = inherited('connect_timeout', 'PGCONNECT_TIMEOUT', parsers.integer(0));
  const [sslmode, ports] = [sslModeOf(url), url.get('port') ?? env.PGPORT];
  const server: Server = {
    addresses: addressesOf(text('host', 'PGHOST'), reader.optional('port', PORT)?.toString() ?? ports),
    target: inherited('target_session_attrs', 'PGTARGETSESSIONATTRS', TARGET) ?? 'any',
    database: text('database', 'PGDATABASE', 'dbname'),
    user: text('user', 'PGUSER'),
    password: () => password,
    sslpassword: () => sslpassword,
    sslmode:
      reader.optional('sslmode', SSL_MODE) ??
      sslmode ??
      inherited('sslmode', 'PGSSLMODE', SSL_MODE) ??
      (sslrootcert === 'system' ? 'verify-full' : env.PGREQUIRESSL === '1' ? 'require' : 'prefer'),
    sslrootcert,
    sslcert,
    sslkey,
    sslcrl: inherited('sslcrl', 'PGSSLCRL', parsers.string),
    sslnegotiation: inherited('sslnegotiation', 'PGSSLNEGOTIATION', parsers.choice('postgres', 'direct')),
    tlsVersions: {
      minVersion: inherited('ssl_min_protocol_version', 'PGSSLMINPROTOCOLVERSION', TLS_VERSION),
      maxVersion: inherited('ssl_max_protocol_version', 'PGSSLMAXPROTOCOLVERSION', TLS_VERSION),
    },
    channelBinding: inherited('channel_binding', 'PGCHANNELBINDING', CHANNEL_BINDING) ?? 'disable',
    logins: inherited('require_auth', 'PGREQUIREAUTH', REQUIRE_AUTH),
    applicationName: text('application-name', 'PGAPPNAME', 'application_name') ?? 'millrace',
    options: inherited('options', 'PGOPTIONS', parsers.string),
    connectTimeout: reader.optional('connect-timeout', parsers.duration) ?? (seconds ?? 10) * 1000,
    // Last, once every known parameter has been read.
    warnings: url.leftOver(),
  };
  // As in libpq: it asks for TLS, and a weaker mode would fall back to plain text.
  if (server.sslnegotiation === 'direct' && !needsTls(server.sslmode))
    throw new MillraceError(
      'INVALID_CONFIG',
      'sslnegotiation=direct needs the sslmode require, verify-ca or verify-full',
    );
  if (sslrootcert === 'system' && ['allow', 'prefer'].includes(server.sslmode))
    throw new MillraceError('INVALID_CONFIG', 'sslrootcert=system needs the sslmode verify-full');
  return server;
}

const needsTls = (mode: SslMode): boolean => mode === 'require' || mode.startsWith('verify');

/** `sslmode`, or what other drivers have in its place. */
function sslModeOf(url: UrlParameters): SslMode | undefined {
  const read = <T>(name: string, parser: Parser<T>): T | undefined => {
    const text = url.get(name);
    return text === undefined ? undefined : parseOrThrow(parser, text, `${name} in the url`);
  };
  const ssl = read('ssl', {
    expects: `true, false or ${SSL_MODE.expects}`,
    parse: (text) => (Object.hasOwn(SSL, text) ? SSL[text] : SSL_MODE.parse(text)),
  });
  const required = read('requiressl', parsers.choice('0', '1')) === '1' ? ('require' as const) : undefined;
  const modes = [read('sslmode', SSL_MODE), ssl, required].filter((given) => given !== undefined);
  const [mode] = modes;
  // libpq obeys the last of them and JDBC `sslmode`, so neither meaning can be assumed.
  if (mode && !needsTls(mode) && modes.some(needsTls)) {
    throw new MillraceError(
      'INVALID_CONFIG',
      'The url of the postgres connector both requires TLS and allows plain text. Give sslmode alone',
    );
  }
  // Prisma's way to ask for a checked certificate.
  const isStrict = read('sslaccept', parsers.choice('strict', 'accept_invalid_certs')) === 'strict';
  return isStrict && mode !== 'disable' ? 'verify-full' : mode;
}

/** Both are lists with commas. One port serves every host. */
function addressesOf(hostList = '', portList = ''): Address[] {
  const [hosts, ports] = [hostList.split(','), portList.split(',')];
  if (ports.length > 1 && ports.length !== hosts.length) {
    throw new MillraceError(
      'INVALID_CONFIG',
      `The postgres connector has ${ports.length} ports for ${hosts.length} hosts. Give one port, or one for each`,
    );
  }
  return hosts.map((host, index) => ({
    host: host || 'localhost',
    port: parseOrThrow(PORT, (ports[index] ?? ports[0]) || '5432', 'The port of the postgres connector'),
  }));
}

export function addressOf({ host, port }: Address): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}

export function socketPathOf({ host, port }: Address): string | undefined {
  return host.startsWith('/') ? `${host}/.s.PGSQL.${port}` : undefined;
}
