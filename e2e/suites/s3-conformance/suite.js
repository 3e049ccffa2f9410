export default {
  slow: true,
  services: ['s3'],
  prepare: () => ({ AWS_EC2_METADATA_DISABLED: 'true' }),
};
