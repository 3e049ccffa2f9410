# The servers of `npm run e2e`, each named as its file in e2e/services. The launcher sets the ports.
services:
  postgres:
    image: postgres:17
    command: ['postgres', '-c', 'max_connections=200', '-c', 'max_wal_size=4GB', '-c', 'shared_buffers=512MB']
    shm_size: 1gb
    environment:
      POSTGRES_PASSWORD: millrace
    ports: ['127.0.0.1:${POSTGRES_PORT:-5432}:5432']

  pgbouncer:
    image: edoburu/pgbouncer:v1.23.1-p2
    depends_on: [postgres]
    environment:
      DB_HOST: postgres
      DB_USER: postgres
      DB_PASSWORD: millrace
      AUTH_TYPE: scram-sha-256
      POOL_MODE: transaction
      SERVER_ROUND_ROBIN: '1'
      SERVER_RESET_QUERY_ALWAYS: '1'
    ports: ['127.0.0.1:${PGBOUNCER_PORT:-6432}:5432']
