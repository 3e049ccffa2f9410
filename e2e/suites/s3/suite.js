export default {
  services: ['s3'],
  build: true,
  prepare: () => ({ AWS_EC2_METADATA_DISABLED: 'true' }),
};
