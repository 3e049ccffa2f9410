import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.types.Types;
import org.apache.paimon.catalog.Catalog;
import org.apache.paimon.catalog.CatalogContext;
import org.apache.paimon.catalog.Identifier;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.options.Options;
import org.apache.paimon.schema.Schema;
import org.apache.paimon.table.Table;
import org.apache.paimon.types.DataTypes;

/** Uses Millrace's tables through Paimon's and Iceberg's own Hive catalogs, and makes one of each format. */
public class HivePeer {
  public static void main(String[] args) throws Exception {
    Configuration conf = new Configuration();
    // Hive 3's client cannot shuffle its addresses on Java 17.
    conf.set("hive.metastore.uri.selection", "SEQUENTIAL");
    Map<String, String> options = Map.of("uri", args[0], "warehouse", args[1], "lock.enabled", "true");
    paimon(conf, options, args[2]);
    iceberg(conf, options, args[2]);
    System.exit(0);
  }

  static void paimon(Configuration conf, Map<String, String> options, String schema) throws Exception {
    Catalog catalog = org.apache.paimon.hive.HiveCatalog.createHiveCatalog(
        CatalogContext.create(Options.fromMap(options), conf));
    System.out.println(catalog.listTables(schema));
    Table ours = catalog.getTable(Identifier.create(schema, "paimon_ours"));
    var read = ours.newReadBuilder();
    read.newRead().createReader(read.newScan().plan())
        .forEachRemaining(row -> System.out.println(row.getInt(0) + " " + row.getString(1)));
    append(ours);

    Identifier twin = Identifier.create(schema, "paimon_twin");
    catalog.createTable(twin, Schema.newBuilder()
        .column("id", DataTypes.INT())
        .column("day", DataTypes.VARCHAR(10), "a remark")
        .column("price", DataTypes.DECIMAL(9, 2))
        .column("seen", DataTypes.TIMESTAMP_WITH_LOCAL_TIME_ZONE())
        .column("tags", DataTypes.MAP(DataTypes.STRING(), DataTypes.ARRAY(DataTypes.FLOAT())))
        .column("place", DataTypes.ROW(DataTypes.FIELD(0, "x", DataTypes.BIGINT())))
        .primaryKey("id", "day").partitionKeys("day").option("bucket", "2").option("file.format", "parquet")
        .option("data-file.thin-mode", "true")
        .comment("the same").build(), false);
    append(catalog.getTable(twin));
  }

  static void append(Table table) throws Exception {
    var builder = table.newBatchWriteBuilder();
    try (var write = builder.newWrite(); var commit = builder.newCommit()) {
      write.write(GenericRow.of(9, BinaryString.fromString("java"), null, null, null, null));
      commit.commit(write.prepareCommit());
    }
  }

  static void iceberg(Configuration conf, Map<String, String> options, String schema) {
    var catalog = new org.apache.iceberg.hive.HiveCatalog();
    catalog.setConf(conf);
    catalog.initialize("hive", options);
    System.out.println(catalog.listTables(Namespace.of(schema)));
    var ours = catalog.loadTable(TableIdentifier.of(schema, "iceberg_ours"));
    // This commit changes nothing that the metastore lists, so Java registers what it would have registered for ours.
    ours.updateProperties().set("touched", "by Java").commit();

    var columns = new org.apache.iceberg.Schema(List.of(Types.NestedField.optional(1, "id", Types.IntegerType.get())));
    catalog.createTable(TableIdentifier.of(schema, "iceberg_theirs"), columns, PartitionSpec.unpartitioned());
  }
}
