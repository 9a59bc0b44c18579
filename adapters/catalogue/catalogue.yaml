# The service templates that fleetgraph offers. docs/guides/templates.md describes the keys.
categories:
  - category: databases
    displayName: Databases
    items:
      - name: postgresql
        displayName: PostgreSQL
        description: One PostgreSQL 17 server with a persistent volume.
        chart: {name: postgresql}
        nameRule: &name-rule
          pattern: "[a-z][a-z0-9-]{0,51}"
          message: >-
            must start with a letter and have at most 52 characters,
            because it also names a Service and a StatefulSet
        passwords: [auth.password]
        keptSecret: &kept-secret
          name: ${name}-credentials
          keys: {username: auth.username, database: auth.database, password: auth.password}
        fields:
          - &username
            name: username
            label: User
            description: The superuser.
            inputType: String
            defaultValue: app
            fixed: true
            rule:
              pattern: "(?!pg_|public$|none$)[A-Za-z_][A-Za-z0-9_-]{0,62}"
              message: >-
                must be up to 63 letters, digits, underscores or hyphens, start with a letter or
                underscore, and not be public, none or pg_*
            paths: [auth.username]
          - &database
            name: database
            label: Database
            description: Created at the first start.
            inputType: String
            defaultValue: app
            fixed: true
            rule:
              pattern: "(?!template[01]$)[A-Za-z_][A-Za-z0-9_-]{0,62}"
              message: >-
                must be up to 63 letters, digits, underscores or hyphens, start with a letter or
                underscore, and not be template0 or template1
            paths: [auth.database]
          - &cpu
            name: cpu
            label: CPU
            description: Reserved for the server, which may use more when the node has it to spare.
            inputType: Number
            defaultValue: 0.25
            min: 0.05
            max: 256
            displayUnit: vCPU
            multiplier: 1000
            unit: m
            paths: [resources.requests.cpu]
          - &memory
            name: memory
            label: Memory
            description: Reserved for the server, and also its limit.
            inputType: Integer
            defaultValue: 512
            min: 256
            max: 2097152
            displayUnit: MiB
            unit: Mi
            paths: [resources.requests.memory, resources.limits.memory]
          - &storage
            name: storage
            label: Storage
            description: The size of the volume. Raising it needs a class that allows expansion.
            inputType: Integer
            defaultValue: 10
            min: 1
            max: 65536
            displayUnit: GiB
            unit: Gi
            growOnly: true
            paths: [storage.size]
          - &storage-class
            name: storageClass
            label: Storage class
            description: The cluster's default class when left out.
            inputType: String
            fixed: true
            rule:
              pattern: "[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?"
              message: must be the name of a StorageClass, in lowercase letters, digits, dots or hyphens
            paths: [storage.className]
          - &keep-data
            name: keepData
            label: Keep data
            description: Whether the volume and its password stay when the release is deleted.
            inputType: Boolean
            defaultValue: true
            paths: [storage.keep]
        outputs:
          - &host
            name: host
            label: Host
            description: The server's name inside the cluster.
            value: ${name}.${namespace}.svc
          - &port {name: port, label: Port, description: The TCP port., value: "5432"}
          - &user
            name: username
            label: User
            description: The user to log in as.
            value: ${auth.username}
          - &password
            name: password
            label: Password
            description: Generated at the first install.
            value: ${auth.password}
          - &database-name
            name: database
            label: Database
            description: The database to open.
            value: ${auth.database}
          - &uri
            name: uri
            label: URI
            description: A connection string for clients inside the cluster.
            value: postgresql://${auth.username|url}:${auth.password|url}@${name}.${namespace}.svc:5432/${auth.database|url}
          - &secret
            name: secret
            label: Secret
            description: The Secret in the release's namespace that holds the credentials, for pods.
            value: ${name}-credentials

      - name: mysql
        displayName: MySQL
        description: One MySQL 8.4 server with a persistent volume.
        chart: {name: mysql}
        nameRule: *name-rule
        passwords: [auth.password, auth.rootPassword]
        keptSecret:
          <<: *kept-secret
          keys:
            username: auth.username
            database: auth.database
            password: auth.password
            rootPassword: auth.rootPassword
        fields:
          - <<: *username
            description: Has every right on the database.
            rule:
              pattern: "(?!root$)[A-Za-z_][A-Za-z0-9_-]{0,31}"
              message: >-
                must be up to 32 letters, digits, underscores or hyphens, start with a letter or
                underscore, and not be root, which gets a password of its own
          - <<: *database
            rule:
              pattern: "(?!(?i:mysql|sys|information_schema|performance_schema)$)[A-Za-z_][A-Za-z0-9_-]{0,63}"
              message: >-
                must be up to 64 letters, digits, underscores or hyphens, start with a letter or
                underscore, and not be one of MySQL's own schemas
          - *cpu
          - &more-memory {<<: *memory, defaultValue: 1024, min: 768}
          - *storage
          - *storage-class
          - *keep-data
        outputs:
          - *host
          - {<<: *port, value: "3306"}
          - *user
          - *password
          - *database-name
          - <<: *uri
            value: mysql://${auth.username|url}:${auth.password|url}@${name}.${namespace}.svc:3306/${auth.database|url}
          - name: rootPassword
            label: Root password
            description: The password of the user root.
            value: ${auth.rootPassword}
          - *secret

      - name: mongodb
        displayName: MongoDB
        description: One standalone MongoDB 8.0 server with a persistent volume.
        chart: {name: mongodb}
        nameRule: *name-rule
        passwords: [auth.password]
        keptSecret: *kept-secret
        fields:
          - <<: *username
            description: Has the role root, and is kept in the database admin.
            rule: &plain-name
              pattern: "[A-Za-z][A-Za-z0-9_-]{0,62}"
              message: must be up to 63 letters, digits, underscores or hyphens, and start with a letter
          - <<: *database
            description: Named in the URI. MongoDB creates it at the first write.
            rule: *plain-name
          - *cpu
          - *more-memory
          - *storage
          - *storage-class
          - *keep-data
        outputs:
          - *host
          - {<<: *port, value: "27017"}
          - *user
          - *password
          - *database-name
          - <<: *uri
            value: mongodb://${auth.username|url}:${auth.password|url}@${name}.${namespace}.svc:27017/${auth.database|url}?authSource=admin
          - *secret

  - category: caches
    displayName: Caches
    items:
      - name: redis
        displayName: Redis
        description: One Redis 8 server that logs its writes to a persistent volume.
        chart: {name: redis}
        nameRule: *name-rule
        passwords: [auth.password]
        keptSecret: {<<: *kept-secret, keys: {password: auth.password}}
        fields:
          - *cpu
          - {<<: *memory, defaultValue: 256, min: 64}
          - name: evictionPolicy
            label: Eviction policy
            description: What happens once the data fills three quarters of the memory.
            inputType: String
            defaultValue: noeviction
            choices:
              - noeviction
              - allkeys-lru
              - allkeys-lfu
              - allkeys-random
              - volatile-lru
              - volatile-lfu
              - volatile-random
              - volatile-ttl
            paths: [evictionPolicy]
          - {<<: *storage, defaultValue: 2}
          - *storage-class
          - *keep-data
        outputs:
          - *host
          - {<<: *port, value: "6379"}
          - {<<: *user, value: default}
          - *password
          - {<<: *database-name, value: "0"}
          - <<: *uri
            value: redis://default:${auth.password|url}@${name}.${namespace}.svc:6379/0
          - *secret
