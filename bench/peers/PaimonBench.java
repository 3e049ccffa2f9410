import java.io.BufferedReader;
import java.io.InputStreamReader;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.fs.Path;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.FileStoreTableFactory;
import org.apache.paimon.table.sink.StreamTableCommit;
import org.apache.paimon.table.sink.StreamTableWrite;
import org.apache.paimon.table.sink.StreamWriteBuilder;
import org.apache.paimon.table.source.ReadBuilder;

/** Answers each line of its input, so that one JVM stays warm: `write COMMITS COUNT TABLE` or `scan 0 0 TABLE`. */
public class PaimonBench {
  public static void main(String[] arguments) throws Exception {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      String[] words = line.split(" ", 4);
      FileStoreTable table = FileStoreTableFactory.create(LocalFileIO.create(), new Path(words[3]));
      boolean writes = words[0].equals("write");
      System.out.println(writes ? write(table, Long.parseLong(words[1]), Long.parseLong(words[2])) : scan(table));
    }
  }

  /** One streaming writer, which compacts in the background. Only the last commit waits for that. */
  private static String write(FileStoreTable table, long commits, long count) throws Exception {
    StreamWriteBuilder builder = table.newStreamWriteBuilder();
    try (StreamTableWrite write = builder.newWrite(); StreamTableCommit commit = builder.newCommit()) {
      long keys = (count * commits + 1) / 2 + 1;
      for (long round = 0; round < commits; round++) {
        for (long i = 0; i < count; i++) {
          long id = (i + round * count) * 2654435761L % keys;
          BinaryString name = BinaryString.fromString("name-" + (id * 131 + round) % 100003);
          write.write(GenericRow.of(id, (id * 7919 + round * 104729) % 1000003, (id * 31 + round) % 100000 / 4.0, name));
        }
        commit.commit(round, write.prepareCommit(round == commits - 1, round));
      }
    }
    return "done";
  }

  /** Splits are read in parallel, as an engine would. */
  private static String scan(FileStoreTable table) {
    ReadBuilder builder = table.newReadBuilder();
    long[] totals = new long[5];
    builder.newScan().plan().splits().parallelStream().forEach(split -> {
      long[] sums = new long[5];
      try {
        builder.newRead().createReader(split).forEachRemaining(row -> {
          sums[0]++;
          sums[1] += row.getLong(0);
          sums[2] += row.getLong(1);
          sums[3] += (long) (row.getDouble(2) * 4);
          sums[4] += row.getString(3).getSizeInBytes();
        });
      } catch (Exception error) {
        throw new RuntimeException(error);
      }
      synchronized (totals) {
        for (int i = 0; i < sums.length; i++) totals[i] += sums[i];
      }
    });
    return totals[0] + " " + totals[1] + " " + totals[2] + " " + totals[3] + " " + totals[4];
  }
}
