const SECRET_WORD = String.raw`(?:pass(?:word|wd|phrase)|pwd|secret|token|credential|jaas|user[._-]?info|authorization|(?:api|access|private|account|ssl)[._-]?key|identified\s+by)`;
/** The inside of a string, which may lack its closing quote in a statement with a mistake. */
const INSIDE = String.raw`(?:[^']|'')*`;

/** In each, the one group is the secret, and nothing follows it. */
const PATTERNS = [
  // 'password' = 'x', however it is quoted or mistyped.
  String.raw`['"][\w.-]*${SECRET_WORD}[\w.-]*['"]\s*(?:[=:]>?\s*)?(?:e?'(${INSIDE})|"([^"]*)|(?<=[=:]\s*)([^\s,)]+))`,
  String.raw`(?<![\w.'-])[\w.-]*${SECRET_WORD}[\w.-]*\s*(?:[=:]>?\s*)?e?'(${INSIDE})`,
  // password=x inside a connection string.
  String.raw`${SECRET_WORD}\w*=([^\s'&;]+)`,
  String.raw`://[^\s/:']*:(${INSIDE})(?=@)`,
].map((source) => new RegExp(source, 'dgi'));

/** A connector may call its secret anything, so every option of a catalog is one but its connector. */
const CATALOG = /\bcreate\s+catalog\b(?:[^';]|'[^']*(?:'|$))*/gi;
const CATALOG_OPTION = new RegExp(String.raw`(?<!connector'?\s*)=\s*'(${INSIDE})`, 'dgi');

/** The SQL with stars for whatever looks like a secret. Offsets stay valid. */
export function maskSecrets(sql: string): string {
  const characters = sql.split('');
  const mask = (text: string, pattern: RegExp, base = 0): void => {
    for (const { indices = [] } of text.matchAll(pattern)) {
      const [start = 0, end = 0] = indices.slice(1).find(Boolean) ?? [];
      for (let at = base + start; at < base + end; at++) if (!/[\r\n]/.test(sql[at]!)) characters[at] = '*';
    }
  };
  for (const pattern of PATTERNS) mask(sql, pattern);
  for (const { 0: statement, index } of sql.matchAll(CATALOG)) mask(statement, CATALOG_OPTION, index);
  return characters.join('');
}
