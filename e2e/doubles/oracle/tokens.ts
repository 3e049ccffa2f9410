const TOKEN = /'(?:[^']|'')*'|"[^"]*"|:\d+|[\w$#]+|\S/g;

export function tokensOf(sql: string): string[] {
  return sql.match(TOKEN) ?? [];
}

export function replaceTokens(sql: string, replace: (token: string) => string): string {
  return sql.replace(TOKEN, replace);
}

/** Like `replace`, but it passes over strings and quoted names. The pattern's groups are not handed on. */
export function replaceInCode(sql: string, pattern: RegExp, replace: (match: string) => string): string {
  return sql.replace(new RegExp(`'(?:[^']|'')*'|"[^"]*"|${pattern.source}`, 'g'), (match) =>
    /^["']/.test(match) ? match : replace(match),
  );
}

export function unquoted(name: string): string {
  return name.startsWith('"') ? name.slice(1, -1) : name.toUpperCase();
}
