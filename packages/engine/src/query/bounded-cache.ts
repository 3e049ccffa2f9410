const MOST_ENTRIES = 500;
const LONGEST_KEY = 8192;

/** Remembers what DuckDB said about a text. Only results are kept: a failure may be one statement's own. */
export class BoundedCache<Value> {
  private readonly entries = new Map<string, Value>();

  async get(key: string, compute: () => Promise<Value>): Promise<Value> {
    const value = this.entries.get(key) ?? (await compute());
    this.entries.delete(key);
    if (key.length <= LONGEST_KEY) this.entries.set(key, value);
    if (this.entries.size > MOST_ENTRIES) this.entries.delete(this.entries.keys().next().value!);
    return value;
  }
}
