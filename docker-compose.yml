# `docker compose up --build` prints the operator token on the first start.
services:
  fleetgraph:
    build: .
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    # Docker's 10 seconds would cut short the draining of requests.
    stop_grace_period: 30s
    restart: unless-stopped
    ports:
      - 127.0.0.1:8000:8000
    environment:
      FLEETGRAPH_MONGO_URL: mongodb://mongo:27017/fleetgraph?replicaSet=rs0
      FLEETGRAPH_BOOTSTRAP_TOKEN: ${FLEETGRAPH_BOOTSTRAP_TOKEN:-}
    volumes:
      # Holds the key ring. Without it, the secrets in the database cannot be opened.
      - keys:/data
    networks: [default, database]
    depends_on:
      mongo:
        condition: service_healthy

  # It has no password and no published port. See docs/configuration.md before sharing the host.
  mongo:
    image: mongo:8.0
    restart: unless-stopped
    command: [mongod, --replSet, rs0, --bind_ip_all, --wiredTigerCacheSizeGB, "0.5"]
    volumes:
      - database:/data/db
    networks: [database]
    healthcheck:
      # Initiates the replica set on the first run, and passes once there is a primary.
      test:
        - CMD
        - mongosh
        - --quiet
        - --eval
        - >-
          if (!db.hello().setName) rs.initiate({_id: "rs0", members: [{_id: 0, host: "mongo:27017"}]});
          quit(db.hello().isWritablePrimary ? 0 : 1)
      interval: 10s
      timeout: 10s
      retries: 12

networks:
  database:
    internal: true

volumes:
  keys:
  database:
