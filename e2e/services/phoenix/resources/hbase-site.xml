<configuration>
  <!-- Every port is on loopback, and there are no web pages. -->
  <property name="hbase.zookeeper.quorum" value="127.0.0.1"/>
  <property name="hbase.zookeeper.property.clientPort" value="${zookeeper.port}"/>
  <property name="hbase.master.hostname" value="localhost"/>
  <property name="hbase.unsafe.regionserver.hostname" value="localhost"/>
  <property name="hbase.master.ipc.address" value="127.0.0.1"/>
  <property name="hbase.regionserver.ipc.address" value="127.0.0.1"/>
  <property name="hbase.localcluster.assign.random.ports" value="true"/>
  <property name="hbase.master.info.port" value="-1"/>
  <property name="hbase.regionserver.info.port" value="-1"/>
  <property name="phoenix.queryserver.http.port" value="${http.port}"/>
  <property name="phoenix.queryserver.jmxjsonendpoint.disabled" value="true"/>
  <property name="phoenix.queryserver.envvars.logging.disabled" value="true"/>

  <!-- Files are local, and need not survive a crash. -->
  <property name="hbase.rootdir" value="file://${user.dir}/hbase"/>
  <property name="hbase.tmp.dir" value="${user.dir}/tmp"/>
  <property name="hadoop.tmp.dir" value="${user.dir}/tmp"/>
  <property name="hbase.unsafe.stream.capability.enforce" value="false"/>
  <property name="hbase.wal.provider" value="filesystem"/>
  <property name="hbase.regionserver.wal.codec" value="org.apache.hadoop.hbase.regionserver.wal.IndexedWALEditCodec"/>

  <!-- Few threads and short pauses, so that it starts and makes tables quickly. -->
  <property name="hbase.regionserver.handler.count" value="8"/>
  <property name="hbase.regionserver.metahandler.count" value="4"/>
  <property name="hbase.master.wait.on.regionservers.mintostart" value="1"/>
  <property name="hbase.master.wait.on.regionservers.maxtostart" value="1"/>
  <property name="hbase.regionserver.msginterval" value="200"/>
  <property name="hbase.client.pause" value="10"/>
  <property name="hbase.client.retries.number" value="30"/>
  <property name="hbase.procedure.remote.dispatcher.delay.msec" value="5"/>
  <property name="hbase.assignment.dispatch.wait.msec" value="5"/>
  <property name="phoenix.schema.dropMetaData" value="false"/>
  <property name="phoenix.stats.collection.enabled" value="false"/>
  <property name="zookeeper.session.timeout" value="600000"/>
  <property name="hbase.zookeeper.property.maxSessionTimeout" value="600000"/>
</configuration>
