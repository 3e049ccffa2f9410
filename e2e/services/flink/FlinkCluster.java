import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.plugin.PluginUtils;
import org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint;
import org.apache.flink.runtime.taskexecutor.TaskExecutorResourceUtils;
import org.apache.flink.runtime.taskexecutor.TaskManagerRunner;

/**
 * One process of a standalone cluster on loopback, with Flink's default restart strategy. Arguments: `jobmanager`, which
 * also serves the gateway, or `taskmanager`; then the ports of the REST API, the gateway and the job manager's RPC.
 */
public class FlinkCluster {
  public static void main(String[] args) throws Exception {
    Configuration config = FlinkNode.onLoopback(args[1], args[2]);
    config.setString("jobmanager.rpc.port", args[3]);
    config.setString("taskmanager.numberOfTaskSlots", "4");
    // Two refused heartbeats give a dead task manager up. The timeouts are for one on a busy machine.
    config.setString("heartbeat.interval", "2 s");
    config.setString("heartbeat.timeout", "3 min");
    config.setString("pekko.ask.timeout", "2 min");
    if (args[0].equals("taskmanager")) {
      TaskExecutorResourceUtils.adjustForLocalExecution(config);
      System.exit(TaskManagerRunner.runTaskManager(config, PluginUtils.createPluginManagerFromRootFolder(config)));
    }
    new StandaloneSessionClusterEntrypoint(config.clone()).startCluster();
    FlinkNode.serveGateway(config);
  }
}
