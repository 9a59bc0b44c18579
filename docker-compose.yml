# `docker compose up --build` prints a sign-in link on the first start, and
# `docker compose exec fleetgraph fleetgraph token link` prints another.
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
      # It also answers kubectl, over TLS.
      - 127.0.0.1:8000:8000
    environment:
      FLEETGRAPH_MONGO_URL: mongodb://%2Fsocket%2Fmongod.sock/fleetgraph?directConnection=true
      FLEETGRAPH_BOOTSTRAP_TOKEN: ${FLEETGRAPH_BOOTSTRAP_TOKEN:-}
    volumes:
      # Holds the key ring. Without it, the secrets in the database cannot be opened.
      - keys:/data
      - socket:/socket:ro
    # The group of mongod in its image, which may use the socket.
    group_add: ["999"]
    depends_on:
      mongo:
        condition: service_healthy

  # It has no password, so it has no network either: other users of the host can reach any address
  # of a container. fleetgraph uses its Unix socket.
  mongo:
    image: mongo:8.0
    restart: unless-stopped
    command:
      - mongod
      - --replSet=rs0
      - --bind_ip
      - 127.0.0.1,/data/configdb/mongod.sock
      - --nounixsocket
      - --filePermissions=0770
      - --wiredTigerCacheSizeGB=0.5
    environment:
      # With the image's own value, MongoDB 8 exits on Linux 6.19 and newer.
      GLIBC_TUNABLES: glibc.pthread.rseq=1
    network_mode: none
    # The volume stores the member's name, and mongod must find itself under that name.
    extra_hosts: ["mongo:127.0.0.1"]
    volumes:
      - database:/data/db
      # The image gives this folder to mongod's user, and only a sharded cluster keeps data in it.
      - socket:/data/configdb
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

volumes:
  keys:
  database:
  socket:
