<!-- For Compose. A local server takes the same artifacts from ../ignite.js. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>millrace</groupId>
  <artifactId>ignite</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.ignite</groupId><artifactId>ignite-core</artifactId><version>2.17.0</version>
    </dependency>
    <dependency>
      <groupId>org.apache.ignite</groupId><artifactId>ignite-indexing</artifactId><version>2.17.0</version>
    </dependency>
  </dependencies>
</project>
