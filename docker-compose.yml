# nginx on http://127.0.0.1:8080/iris/, in front of two replicas. The profile `gallery` adds PostgreSQL.

x-hardened: &hardened
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 45s
  ulimits: { core: 0 }

x-replica: &replica
  <<: *hardened
  build: .
  init: true
  environment:
    LIMBAL_API_KEYS: ${LIMBAL_API_KEYS:-}
    LIMBAL_API_KEY_NAMES: ${LIMBAL_API_KEY_NAMES:-}
    # A password turns the gallery on.
    LIMBAL_GALLERY: ${GALLERY_PASSWORD:+postgresql://limbal@database/limbal}
    PGPASSWORD: ${GALLERY_PASSWORD:-}
  depends_on:
    database: { condition: service_healthy, required: false }
  cpus: ${REPLICA_CPUS:-1}
  mem_limit: ${REPLICA_MEMORY:-2g}
  memswap_limit: ${REPLICA_MEMORY:-2g} # no swap, which is a disk
  networks: [inside]

services:
  limbal-a: *replica
  limbal-b: *replica
  database:
    <<: *hardened
    profiles: [gallery]
    image: docker.io/library/postgres:18-alpine
    user: "70:70"
    environment:
      POSTGRES_USER: limbal
      POSTGRES_PASSWORD: ${GALLERY_PASSWORD:-}
    volumes: ["gallery:/var/lib/postgresql"]
    tmpfs: ["/tmp", "/var/run/postgresql:uid=70,gid=70"]
    networks: [inside]
    healthcheck:
      # Over TCP, on which the server that initializes the volume does not listen.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=limbal]
      interval: 2s
      retries: 30
  gateway:
    <<: *hardened
    image: docker.io/library/nginx:1.31-alpine
    user: "101:101"
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./deploy/nginx.conf:/etc/nginx/nginx.conf:ro"]
    tmpfs: ["/tmp:size=1m"]
    networks: [inside, outside]
    depends_on:
      limbal-a: { condition: service_healthy, restart: true }
      limbal-b: { condition: service_healthy, restart: true }

volumes:
  gallery: {}

networks:
  inside: { internal: true } # the replicas have no route out
  outside: {}
