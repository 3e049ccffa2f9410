import java.net.InetSocketAddress;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.ee10.servlet.ServletHolder;
import org.eclipse.jetty.server.Server;

/** The servlet and the catalog of Iceberg's REST fixture, whose own main class listens on every address. */
public class RestCatalog {
  public static void main(String[] args) throws Exception {
    String directory = args[2];
    Configuration conf = new Configuration();
    // In a container this is another user than the tests, which write in the directories that it makes.
    conf.set("fs.permissions.umask-mode", "000");
    JdbcCatalog catalog = new JdbcCatalog();
    catalog.setConf(conf);
    catalog.initialize("rest", Map.of(
        "uri", "jdbc:sqlite:" + directory + "/catalog.sqlite",
        "clients", "1",
        "jdbc.schema-version", "V1",
        "warehouse", "file://" + directory + "/warehouse"));

    ServletContextHandler handler = new ServletContextHandler();
    handler.addServlet(new ServletHolder(new RESTCatalogServlet(new RESTCatalogAdapter(catalog))), "/*");
    Server server = new Server(new InetSocketAddress(args[0], Integer.parseInt(args[1])));
    server.setHandler(handler);
    server.start();
    server.join();
  }
}
