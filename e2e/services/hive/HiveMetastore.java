import java.io.File;
import java.net.InetSocketAddress;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.IHMSHandler;
import org.apache.hadoop.hive.metastore.RetryingHMSHandler;
import org.apache.hadoop.hive.metastore.TUGIBasedProcessor;
import org.apache.hadoop.hive.metastore.conf.MetastoreConf;
import org.apache.hadoop.hive.metastore.security.TUGIContainingTransport;
import org.apache.hadoop.hive.metastore.txn.AcidHouseKeeperService;
import org.apache.hadoop.hive.metastore.txn.TxnDbUtil;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;

/** The metastore's own handler and Thrift processor. Its own main class listens on every address. */
public class HiveMetastore {
  public static void main(String[] args) throws Exception {
    Configuration conf = MetastoreConf.newMetastoreConf();
    conf.set("javax.jdo.option.ConnectionURL", "jdbc:derby:memory:metastore;create=true");
    conf.set("datanucleus.schema.autoCreateAll", "true");
    conf.set("metastore.schema.verification", "false");
    conf.set("metastore.warehouse.dir", "file:" + new File("warehouse").getAbsolutePath());
    // The defaults of these two name classes that only the whole of Hive has.
    conf.set("metastore.expression.proxy", "org.apache.hadoop.hive.metastore.DefaultPartitionExpressionProxy");
    conf.set("metastore.task.threads.always", "org.apache.hadoop.hive.metastore.events.EventCleanerTask");
    // Five minutes by default. Tests wait for a dead writer's lock to lapse.
    conf.set("metastore.txn.timeout", "5s");
    // In a container this is another user than the tests, which write in the directories that it makes.
    conf.set("fs.permissions.umask-mode", "000");

    conf.set("fs.s3.impl", "org.apache.hadoop.fs.s3a.S3AFileSystem");
    conf.set("fs.s3a.aws.credentials.provider", "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider");
    conf.set("fs.s3a.endpoint", System.getenv("MILLRACE_TEST_S3_ENDPOINT"));
    conf.set("fs.s3a.endpoint.region", "us-east-1");
    conf.set("fs.s3a.access.key", System.getenv("MILLRACE_TEST_S3_ACCESS_KEY"));
    conf.set("fs.s3a.secret.key", System.getenv("MILLRACE_TEST_S3_SECRET_KEY"));
    conf.set("fs.s3a.path.style.access", "true");

    TxnDbUtil.prepDb(conf);
    IHMSHandler handler = RetryingHMSHandler.getProxy(conf, new HiveMetaStore.HMSHandler("e2e", conf, false), false);
    // Derby's tables are made on first use, which is not safe between threads.
    handler.get_all_tables("default");

    AcidHouseKeeperService housekeeper = new AcidHouseKeeperService();
    housekeeper.setConf(conf);
    Executors.newSingleThreadScheduledExecutor().scheduleWithFixedDelay(housekeeper, 1, 1, TimeUnit.SECONDS);

    TServerSocket socket = new TServerSocket(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])));
    new TThreadPoolServer(new TThreadPoolServer.Args(socket)
        .processor(new TUGIBasedProcessor<>(handler))
        .transportFactory(new TUGIContainingTransport.Factory())).serve();
  }
}
