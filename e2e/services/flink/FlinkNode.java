import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.table.gateway.SqlGateway;
import org.apache.flink.table.gateway.service.context.DefaultContext;
import org.apache.flink.table.gateway.service.session.SessionManager;

/**
 * A Flink cluster and its SQL Gateway in one JVM, on loopback. Arguments: the cluster's port, the gateway's port, and
 * the file that print tables write to.
 */
public class FlinkNode {
  static Configuration onLoopback(String clusterPort, String gatewayPort) {
    Configuration config = new Configuration();
    for (String key :
        new String[] {
          "rest.address", "rest.bind-address", "jobmanager.rpc.address", "jobmanager.bind-host",
          "taskmanager.host", "taskmanager.bind-host",
          "sql-gateway.endpoint.rest.address", "sql-gateway.endpoint.rest.bind-address"
        }) config.setString(key, "127.0.0.1");
    config.setString("rest.port", clusterPort);
    config.setString("sql-gateway.endpoint.rest.port", gatewayPort);
    config.setString("execution.target", "remote");
    config.setString("parallelism.default", "1");
    config.setString("taskmanager.memory.managed.size", "1g");
    config.setString("taskmanager.memory.network.min", "256m");
    config.setString("taskmanager.memory.network.max", "256m");
    // Not UTC, to show up a script that leans on the default zone.
    config.setString("table.local-time-zone", "Asia/Kolkata");
    return config;
  }

  static void serveGateway(Configuration config) throws Exception {
    new SqlGateway(config, SessionManager.create(new DefaultContext(config, java.util.List.of()))).start();
    Thread.currentThread().join();
  }

  public static void main(String[] args) throws Exception {
    System.setOut(new java.io.PrintStream(args[2], "UTF-8"));
    Configuration config = onLoopback(args[0], args[1]);
    config.setString("restart-strategy.type", "none");
    new MiniCluster(
            new MiniClusterConfiguration.Builder()
                .setConfiguration(config)
                .setNumTaskManagers(1)
                .setNumSlotsPerTaskManager(4)
                .build())
        .start();
    serveGateway(config);
  }
}
