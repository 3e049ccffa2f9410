import java.io.File;
import java.sql.DriverManager;
import java.util.List;
import org.apache.calcite.avatica.server.AvaticaServerConfiguration;
import org.apache.calcite.avatica.server.ServerCustomizer;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.LocalHBaseCluster;
import org.apache.hadoop.hbase.zookeeper.MiniZooKeeperCluster;
import org.apache.phoenix.queryserver.server.QueryServer;
import org.apache.phoenix.queryserver.server.ServerCustomizersFactory;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.ServerConnector;

/**
 * ZooKeeper, an HBase master, a region server and the Phoenix Query Server in one process. Its data goes to the
 * working directory. The system properties http.host, http.port and zookeeper.port say where it listens.
 */
public final class PhoenixCluster {
  /** The Query Server has no setting for its address, and finds this class through META-INF/services. */
  public static final class BindAddress implements ServerCustomizersFactory {
    @Override
    public List<ServerCustomizer<Server>> createServerCustomizers(Configuration conf, AvaticaServerConfiguration avatica) {
      return List.of(server -> {
        for (var connector : server.getConnectors()) {
          ((ServerConnector) connector).setHost(System.getProperty("http.host"));
        }
      });
    }
  }

  public static void main(String[] args) {
    try {
      run();
    } catch (Throwable failure) {
      failure.printStackTrace();
    }
    // HBase's threads would keep a failed process alive.
    Runtime.getRuntime().halt(1);
  }

  private static void run() throws Exception {
    var conf = HBaseConfiguration.create();
    int port = Integer.getInteger("zookeeper.port");
    var zooKeeper = new MiniZooKeeperCluster(conf);
    zooKeeper.addClientPort(port);
    zooKeeper.startup(new File("zookeeper"));

    var cluster = new LocalHBaseCluster(conf, 1, 1);
    cluster.startup();
    while (cluster.getActiveMaster() == null || !cluster.getActiveMaster().isInitialized()) Thread.sleep(50);

    // The first connection creates Phoenix's own tables. Until then the Query Server is not ready.
    String url = "jdbc:phoenix:127.0.0.1:" + port;
    DriverManager.getConnection(url).close();
    new QueryServer(new String[] {url}, conf).run();
  }
}
