import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { CreateBucketCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { condaPackages, freePort } from '../launcher/index.js';

const variables = (port) => ({
  MILLRACE_TEST_S3_ENDPOINT: `http://127.0.0.1:${port}`,
  MILLRACE_TEST_S3_BUCKET: 'millrace',
  MILLRACE_TEST_S3_ACCESS_KEY: 'millrace-test-key',
  MILLRACE_TEST_S3_SECRET_KEY: 'millrace-test-secret',
});

/** SeaweedFS, which honours conditional puts, with one bucket. */
export default {
  variables: Object.keys(variables(0)),

  install: () => condaPackages(['seaweedfs=4.18']),

  async start({ installed, dir, spawn }) {
    const ports = new Map();
    for (const part of ['master', 'volume', 'filer', 's3']) {
      for (const flag of [`-${part}.port`, `-${part}.port.grpc`]) ports.set(flag, await freePort());
    }
    const env = variables(ports.get('-s3.port'));
    const credentials = [
      { accessKey: env.MILLRACE_TEST_S3_ACCESS_KEY, secretKey: env.MILLRACE_TEST_S3_SECRET_KEY },
    ];
    const identities = [{ name: 'test', credentials, actions: ['Admin', 'Read', 'Write', 'List'] }];
    await writeFile(join(dir, 's3.json'), JSON.stringify({ identities }));
    const args = [
      'server',
      `-dir=${dir}`,
      ...['-ip', '-ip.bind', '-s3.ip.bind'].map((flag) => `${flag}=127.0.0.1`),
      ...[...ports].map(([flag, port]) => `${flag}=${port}`),
      '-master.telemetry=false',
      '-master.volumeSizeLimitMB=64',
      '-volume.max=32',
      '-s3',
      '-s3.config=s3.json',
      '-s3.port.iceberg=0',
      `-s3.localSocket=${dir}/s3.sock`,
      `-filer.localSocket=${dir}/filer.sock`,
    ];
    await spawn(installed.bin('weed'), args, {
      env: { AWS_EC2_METADATA_DISABLED: 'true' },
      stopSignal: 'SIGKILL',
    });
    return env;
  },

  async compose({ up }) {
    const port = await freePort();
    await up({ S3_PORT: port });
    return variables(port);
  },

  async ready(env) {
    const client = new S3Client({
      endpoint: env.MILLRACE_TEST_S3_ENDPOINT,
      region: 'us-east-1',
      forcePathStyle: true,
      credentials: {
        accessKeyId: env.MILLRACE_TEST_S3_ACCESS_KEY,
        secretAccessKey: env.MILLRACE_TEST_S3_SECRET_KEY,
      },
    });
    const Bucket = env.MILLRACE_TEST_S3_BUCKET;
    try {
      // The put shows whether the bucket is there.
      await client.send(new CreateBucketCommand({ Bucket })).catch(() => undefined);
      await client.send(new PutObjectCommand({ Bucket, Key: 'ready', Body: 'yes' }));
    } finally {
      client.destroy();
    }
  },
};
