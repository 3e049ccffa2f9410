import { MillraceError, percentDecoded } from '@millrace/core';

const URL_FORM =
  /^postgres(?:ql)?:\/\/(?:([^:/?#]*)(?::([^/?#]*))?@)?([^/?#@]*)(?:\/([^?#@]*))?(?:\?([^#]*))?$/;
const ADDRESS_FORM = /^(?:\[([^\]]+)\]|([^:]*))(?::(\d*))?$/;

/** Names that bear on encryption, on the login, or on which server is reached and what may be done there. */
const BEARS_ON_SAFETY =
  /ssl|tls|gss|krb|auth|cert|crypt|secur|verif|require|target|binding|readonly|hostaddr|service/;

/** For these, as in libpq, an empty value means that there is none. */
const MAY_BE_EMPTY = /^ssl(rootcert|cert|key|crl|password)$/;

const NAME_FORM = /^[\w.-]+$/;

/** Drivers spell one parameter as `sslmode`, `sslMode` or `ssl-mode`. */
const keyOf = (name: string): string => name.toLowerCase().replace(/[-_]/g, '');

/** A URL's parts under libpq's names. No message quotes a value, since it may be a password. */
export class UrlParameters {
  private readonly values = new Map<string, string>();
  private readonly unread = new Map<string, string>();

  constructor(url = 'postgres://') {
    const match = URL_FORM.exec(url.trim());
    if (!match) throw malformed();
    const [, user, password, authority = '', dbname, query = ''] = match;
    const addresses = authority.split(',').map((address) => {
      const [whole, ipv6, name, port = ''] = ADDRESS_FORM.exec(address) ?? [];
      if (whole === undefined) throw malformed();
      return { host: ipv6 ?? name, port };
    });
    const [host, port] = (['host', 'port'] as const).map((part) =>
      addresses.some((address) => address[part]) ? addresses.map((address) => address[part]).join() : '',
    );
    const pairs = query.split('&').map((pair) => pair.split(/=(.*)/s));
    for (const [name = '', value] of pairs) refuseLostParameter(percentDecoded(name), value);
    for (const [name = '', value] of [...Object.entries({ user, password, host, port, dbname }), ...pairs]) {
      if (!value) continue;
      const spelled = percentDecoded(name);
      this.values.set(keyOf(spelled), percentDecoded(value));
      this.unread.set(keyOf(spelled), spelled);
    }
  }

  get(name: string): string | undefined {
    this.unread.delete(keyOf(name));
    return this.values.get(keyOf(name));
  }

  /** Warnings of the parameters that nothing has read. It throws if one of them bears on safety. */
  leftOver(): string[] {
    return [...this.unread].map(([key, name]) => {
      if (!BEARS_ON_SAFETY.test(key))
        return `The parameter ${name} in the url of the postgres connector is ignored`;
      throw new MillraceError(
        'INVALID_CONFIG',
        `The postgres connector cannot heed ${name} in its url, and will not connect without it. ` +
          'It takes sslmode, sslrootcert, channel_binding, require_auth and target_session_attrs, as libpq does',
      );
    });
  }
}

/** A parameter that bears on safety would go unread if it had no value, or stood inside another's. */
function refuseLostParameter(name: string, value = ''): void {
  if (!name && !value) return;
  // With a ? in the password, its second half is taken for a parameter.
  if (!NAME_FORM.test(name)) throw malformed();
  const key = keyOf(name);
  if (!value && BEARS_ON_SAFETY.test(key) && !MAY_BE_EMPTY.test(key))
    throw new MillraceError('INVALID_CONFIG', `${name} in the url of the postgres connector needs a value`);
  const inner = key.endsWith('password') ? [] : (value.match(/(?<=[?;])[\w-]+(?==)/g) ?? []);
  const lost = inner.find((other) => BEARS_ON_SAFETY.test(keyOf(other)));
  if (lost)
    throw new MillraceError(
      'INVALID_CONFIG',
      `${lost} in the url of the postgres connector needs a & before it`,
    );
}

function malformed(): MillraceError {
  return new MillraceError(
    'INVALID_CONFIG',
    "The option 'url' of the postgres connector must look like postgres://user:password@host:5432/database. " +
      'Write /, ? and # in a password as %2F, %3F and %23',
  );
}
