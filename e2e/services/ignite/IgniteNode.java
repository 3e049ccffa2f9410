import java.util.List;
import org.apache.ignite.Ignition;
import org.apache.ignite.cache.QueryEntity;
import org.apache.ignite.cluster.ClusterState;
import org.apache.ignite.configuration.CacheConfiguration;
import org.apache.ignite.configuration.ClientConnectorConfiguration;
import org.apache.ignite.configuration.DataRegionConfiguration;
import org.apache.ignite.configuration.DataStorageConfiguration;
import org.apache.ignite.configuration.IgniteConfiguration;
import org.apache.ignite.configuration.WALMode;
import org.apache.ignite.spi.communication.tcp.TcpCommunicationSpi;
import org.apache.ignite.spi.discovery.tcp.TcpDiscoverySpi;
import org.apache.ignite.spi.discovery.tcp.ipfinder.vm.TcpDiscoveryVmIpFinder;

/** One node that looks for no other. Arguments: the address for clients, and the client, discovery and peer ports. */
public final class IgniteNode {
  private static final String HOST = "127.0.0.1";
  private static final long MB = 1 << 20;

  public static void main(String[] args) {
    var discovery = new TcpDiscoverySpi().setLocalAddress(HOST).setLocalPortRange(0);
    discovery.setLocalPort(Integer.parseInt(args[2]));
    discovery.setIpFinder(new TcpDiscoveryVmIpFinder().setAddresses(List.of(HOST + ":" + args[2])));

    var peers = new TcpCommunicationSpi();
    peers.setLocalAddress(HOST);
    peers.setLocalPort(Integer.parseInt(args[3]));
    peers.setLocalPortRange(0);

    var clients = new ClientConnectorConfiguration().setHost(args[0]).setPortRange(0);
    clients.setPort(Integer.parseInt(args[1]));

    // Tables live in memory. Authentication needs one region that is persistent.
    var storage = new DataStorageConfiguration()
        .setWalMode(WALMode.NONE)
        .setDefaultDataRegionConfiguration(new DataRegionConfiguration().setInitialSize(64 * MB).setMaxSize(512 * MB))
        .setDataRegionConfigurations(new DataRegionConfiguration()
            .setName("persistent").setPersistenceEnabled(true).setInitialSize(32 * MB).setMaxSize(32 * MB));

    // A table as a program makes one: its key has no column, and its fields have Java's types.
    var visit = new QueryEntity("java.lang.Long", "Visit")
        .addQueryField("seen", "java.time.LocalDateTime", null)
        .addQueryField("legacy", "java.util.Date", null)
        .addQueryField("tags", "java.util.ArrayList", null);
    var visits = new CacheConfiguration<>("visits").setQueryEntities(List.of(visit));

    var configuration = new IgniteConfiguration()
        .setWorkDirectory(System.getProperty("user.dir"))
        .setLocalHost(HOST)
        .setDiscoverySpi(discovery)
        .setCommunicationSpi(peers)
        .setClientConnectorConfiguration(clients)
        .setConnectorConfiguration(null)
        .setDataStorageConfiguration(storage)
        .setCacheConfiguration(visits)
        .setAuthenticationEnabled(true)
        .setMetricsLogFrequency(0);
    Ignition.start(configuration).cluster().state(ClusterState.ACTIVE);
  }
}
