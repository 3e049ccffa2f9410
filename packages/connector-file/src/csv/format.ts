import { mapConcurrently, type Column, type StatementContext, type UntypedType } from '@millrace/core';
import { passOver, type Contents, type Format } from '../format.js';
import { cannotRewrite, TextFile } from '../io/text-file.js';
import { FILES_AT_ONCE, sameName, unionOf } from '../union.js';
import { detectStructure, quotesHeader } from './structure.js';
import { CsvReader } from './reader.js';
import { findSpellings } from '../spelling/spelling.js';
import { withSpellings } from '../spelling/contents.js';
import { csvEncoder } from './writer.js';

const CELL: UntypedType = { kind: 'untyped', cells: 'text' };
/** In characters. */
const SMALL_FILE = 32 * 1024;

export const csvFormat: Format = {
  encoder: csvEncoder,
  async open(files, options, context) {
    const readers = await mapConcurrently(files, FILES_AT_ONCE, async (each) => {
      const file = await TextFile.open(each, options.encoding, context);
      return new CsvReader(file, detectStructure(file, options, context), context);
    });
    const cells = unionOf(
      readers.map((reader) => contentsOf(reader, context)),
      sameName,
      context.runtime,
    );
    const visible = cells.columns.filter(({ hidden }) => !hidden);
    const samples = samplesOf(readers, visible);
    const source = {
      label: files[0]!.label,
      samples,
      semicolons: readers.some(({ structure }) => structure.delimiter === ';'),
      select: (names: readonly string[]) => cells.select(names, undefined, passOver),
    };
    const spellings = await findSpellings(source, options, context);
    // A program that quotes every cell writes `""` for a missing number.
    const quotesAll = readers.some(({ file, structure }) => quotesHeader(file, structure.quote));
    const hasBlanks = (name: string): boolean =>
      quotesAll || samples.get(name)!.some((cell) => cell.trim() === '');
    return withSpellings(cells, spellings, source.label, context, hasBlanks);
  },
};

function contentsOf(reader: CsvReader, context: StatementContext): Contents {
  const { file, structure } = reader;
  return {
    columns: structure.names.map((name) => ({ name, type: CELL })),
    select: (names, limit, reject) => reader.select(names, limit, reject),
    pages:
      file.head.length < SMALL_FILE ? (names, reject) => reader.pages(names, undefined, reject) : undefined,
    locate: (column, text) => reader.locate(column, text),
    places: () => reader.places(),
    rewriter() {
      if (structure.skipLines > 0)
        throw cannotRewrite(file.label, 'has lines above its header, which would be lost');
      file.refuseRewriteUnlessUtf8();
      const encode = csvEncoder({ ...structure, byteOrderMark: file.byteOrderMark }, context);
      return (output, path) => {
        file.refuseRewriteUnlessUtf8();
        return encode({ ...output, gzip: file.gzip }, path);
      };
    },
  };
}

function samplesOf(readers: readonly CsvReader[], columns: readonly Column[]): Map<string, string[]> {
  const rowsEach = Math.ceil(2000 / readers.length) + 10;
  const cells = new Map(columns.map(({ name }): [string, string[]] => [name.toLowerCase(), []]));
  for (const { structure } of readers) {
    const rows = structure.sample.slice(0, rowsEach);
    for (const [index, name] of structure.names.entries())
      cells.get(name.toLowerCase())?.push(...rows.flatMap((row) => row.cells[index] ?? []));
  }
  return new Map(columns.map(({ name }) => [name, cells.get(name.toLowerCase())!]));
}
