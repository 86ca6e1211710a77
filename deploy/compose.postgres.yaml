# Keeps the search index in PostgreSQL. Choose a POSTGRES_PASSWORD of letters and digits.
#   docker compose -f deploy/compose.yaml -f deploy/compose.postgres.yaml up --build
services:
  postgres:
    image: pgvector/pgvector:0.8.6-pg18
    command: [postgres, --shared_buffers=2GB, --maintenance_work_mem=2GB, --max_wal_size=8GB, --random_page_cost=1.1]
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
    shm_size: 3gb # a parallel build of the graph puts maintenance_work_mem there
    volumes: ["index:/var/lib/postgresql"]
    restart: unless-stopped

  web:
    environment:
      SHOTSCRIBE_INDEX_URL: postgresql://postgres:${POSTGRES_PASSWORD}@postgres/postgres
    depends_on: [postgres]

volumes:
  index:
