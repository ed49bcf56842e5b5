openapi: 3.0.3
info:
  title: deltad
  version: 0.1.0
  description: |
    The catalog and commit coordinator of Delta Lake tables.

    Fields are snake_case, except inside Delta's own actions. Times are milliseconds since the
    epoch. A query parameter or request field that a route does not know is refused. Every 503
    carries `Retry-After`.
servers:
  - url: http://127.0.0.1:7180
security:
  - bearer: []
  - {}

paths:
  /:
    get:
      operationId: index
      summary: Name the service and point to this description
      description: A request that accepts `text/html` gets the dashboard instead.
      security: []
      responses:
        "200":
          description: The service.
          content:
            application/json:
              schema:
                type: object
                required: [service, openapi]
                properties:
                  service: { type: string }
                  openapi: { type: string }
            text/html; charset=utf-8:
              schema: { type: string }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: dynamodb
      summary: The DynamoDB front
      description: |
        DynamoDB's JSON protocol, signed with SigV4, for the lock table of Delta's DynamoDB log
        store. It has DynamoDB's own errors.
      security: []
      parameters:
        - name: X-Amz-Target
          in: header
          required: true
          schema: { type: string, example: DynamoDB_20120810.DescribeTable }
      requestBody:
        required: true
        content:
          application/x-amz-json-1.0:
            schema: { type: object }
      responses:
        "200": { $ref: "#/components/responses/DynamoDB" }
        default: { $ref: "#/components/responses/DynamoDB" }

  /ui/{file}:
    get:
      operationId: getDashboardFile
      summary: A script, style sheet or image of the dashboard
      security: []
      parameters:
        - { name: file, in: path, required: true, schema: { type: string, example: app.js } }
      responses:
        "200":
          description: The file.
          content:
            text/javascript; charset=utf-8:
              schema: { type: string }
            text/css; charset=utf-8:
              schema: { type: string }
            image/svg+xml:
              schema: { type: string }
        default: { $ref: "#/components/responses/Error" }

  /healthz:
    get:
      operationId: health
      summary: Whether the daemon is running
      security: []
      responses:
        "200": { $ref: "#/components/responses/Ok" }
        default: { $ref: "#/components/responses/Error" }

  /readyz:
    get:
      operationId: readiness
      summary: Whether the daemon may write to every storage
      security: []
      responses:
        "200": { $ref: "#/components/responses/Ok" }
        default: { $ref: "#/components/responses/Error" }

  /openapi.yaml:
    get:
      operationId: openapi
      summary: This description
      security: []
      responses:
        "200":
          description: The description.
          content:
            application/yaml:
              schema: { type: object }
        default: { $ref: "#/components/responses/Error" }

  /v1/status:
    get:
      operationId: status
      summary: The daemon, its storages and its commits
      responses:
        "200":
          description: The status.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Status" }
        default: { $ref: "#/components/responses/Error" }

  /v1/overview:
    get:
      operationId: overview
      summary: Recent commits, and what needs attention
      description: |
        Told from memory, since the daemon's start. `totals.tables` and `attention` have only what
        the caller may read. The other numbers are the whole daemon's.
      parameters:
        - { name: range, in: query, schema: { type: string, enum: [15m, 24h], default: 15m } }
      responses:
        "200":
          description: The overview.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Overview" }
        default: { $ref: "#/components/responses/Error" }

  /metrics:
    get:
      operationId: metrics
      summary: The daemon's numbers, for Prometheus
      description: Any principal may ask. No label names a table.
      responses:
        "200":
          description: Prometheus's text format.
          content:
            "text/plain; version=0.0.4; charset=utf-8":
              schema: { type: string }
        default: { $ref: "#/components/responses/Error" }

  /v1/storages/{name}/takeover:
    post:
      operationId: takeOverStorage
      summary: Become the owner of a storage that another daemon owns
      description: |
        Needs `admin` on the storage. The storage is `taking_over` until the old owner's lease and
        the longest life of its PUTs have passed, and then `owned`. Follow it in `/v1/status`.
      parameters:
        - { name: name, in: path, required: true, schema: { type: string } }
      responses:
        "202":
          description: The takeover has begun, or the storage is already this daemon's.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Storage" }
        default: { $ref: "#/components/responses/Error" }

  /v1/backup:
    post:
      operationId: makeBackup
      summary: Make a backup of the daemon's own state
      description: Needs `admin:*`. Commits go on meanwhile. It is 503 while another is being made.
      responses:
        "200":
          description: A file for `deltactl restore-backup`.
          content:
            application/octet-stream:
              schema: { type: string, format: binary }
        default: { $ref: "#/components/responses/Error" }

  /v1/storages/{name}/probe:
    post:
      operationId: probeStorage
      summary: Try out what the store does, under its `_deltad` folder
      description: Needs `admin` on the storage, and that this daemon owns it.
      parameters:
        - { name: name, in: path, required: true, schema: { type: string } }
      responses:
        "200":
          description: What the store did.
          content:
            application/json:
              schema:
                type: object
                required: [conditional_put, consistent]
                properties:
                  conditional_put: { type: string, enum: [honoured, ignored, rejected] }
                  consistent:
                    type: boolean
                    description: Whether a new object showed at once in a read and a listing.
        default: { $ref: "#/components/responses/Error" }

  /v1/tables:
    get:
      operationId: listTables
      summary: List the tables that the caller may read, by name
      description: "`version` is the newest that deltad has seen; the store is not asked."
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/PageToken"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [tables, next_page_token]
                properties:
                  tables:
                    type: array
                    items: { $ref: "#/components/schemas/Table" }
                  next_page_token: { type: string, nullable: true }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: createTable
      summary: Create a table, or register one that exists
      description: |
        With `schema` it creates the table, under the first storage unless `location` is given.
        Without, it registers the table at `location`. Both need `write` on the name. A `location`
        needs `write` too, or `admin` if anything is already there.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [name]
              properties:
                name: { type: string, example: main.sales.orders }
                location: { type: string, example: "s3://lake/sales/orders" }
                schema:
                  type: object
                  description: A Delta struct.
                  example:
                    type: struct
                    fields: [{ name: id, type: long, nullable: true, metadata: {} }]
                partition_columns: { type: array, items: { type: string } }
                properties: { type: object }
      responses:
        "201": { $ref: "#/components/responses/Table" }
        default: { $ref: "#/components/responses/Error" }

  /v1/tables/{name}:
    parameters:
      - $ref: "#/components/parameters/Name"
    get:
      operationId: getTable
      summary: A table's location and newest version
      responses:
        "200": { $ref: "#/components/responses/Table" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: dropTable
      summary: Forget the name and leave the data
      description: >
        Needs `write` on the table, or `admin` if it is frozen or released. A managed table's data
        is deleted once the reply's `expires` has passed.
      responses:
        "200": { $ref: "#/components/responses/Table" }
        default: { $ref: "#/components/responses/Error" }

  /v1/tables/{name}/snapshot:
    get:
      operationId: getSnapshot
      summary: The table's state at its newest or an earlier version
      parameters:
        - $ref: "#/components/parameters/Name"
        - $ref: "#/components/parameters/Version"
        - $ref: "#/components/parameters/Timestamp"
      responses:
        "200":
          description: The snapshot.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Snapshot" }
        default: { $ref: "#/components/responses/Error" }

  /v1/tables/{name}/files:
    get:
      operationId: listFiles
      summary: The live files of a version, streamed
      parameters:
        - $ref: "#/components/parameters/Name"
        - $ref: "#/components/parameters/Version"
        - $ref: "#/components/parameters/Timestamp"
        - name: where
          in: query
          description: A SQL condition. Files in which no row can match it are left out.
          schema: { type: string }
          example: day = '2026-01-02' AND at >= TIMESTAMP '2026-01-02 10:00:00'
      responses:
        "200":
          description: One add action's fields a line, with `path` as in the log.
          headers:
            Delta-Table-Version:
              description: The version listed.
              schema: { type: integer, format: int64 }
          content:
            application/x-ndjson:
              schema: { type: string }
        default: { $ref: "#/components/responses/Error" }

  /v1/tables/{name}/history:
    get:
      operationId: getHistory
      summary: The versions that are still in the log, newest first
      parameters:
        - $ref: "#/components/parameters/Name"
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/PageToken"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [history, next_page_token]
                properties:
                  history:
                    type: array
                    items: { $ref: "#/components/schemas/HistoryEntry" }
                  next_page_token: { type: string, nullable: true }
        default: { $ref: "#/components/responses/Error" }

  /v1/tables/{name}/changes:
    get:
      operationId: getChanges
      summary: The actions of each version from one on, waiting for it if need be
      description: |
        To follow a table, send each reply's `next_from` as the next request's `from`. 404
        `VERSION_NOT_FOUND` if `from` has been cleaned from the log, or is past the next version.
      parameters:
        - $ref: "#/components/parameters/Name"
        - name: from
          in: query
          description: The first version wanted. By default, the one after the newest.
          schema: { type: integer, format: int64, minimum: 0 }
        - name: wait
          in: query
          description: How many seconds to wait if `from` does not exist yet.
          schema: { type: number, minimum: 0, maximum: 300, default: 0 }
        - $ref: "#/components/parameters/Limit"
      responses:
        "200":
          description: The versions, oldest first; none if the wait ran out.
          content:
            application/json:
              schema:
                type: object
                required: [changes, next_from]
                properties:
                  changes:
                    type: array
                    items: { $ref: "#/components/schemas/Change" }
                  next_from: { type: integer, format: int64 }
        default: { $ref: "#/components/responses/Error" }

  /v1/tables/{name}/commits:
    post:
      operationId: commit
      summary: Commit actions at the next version
      description: |
        400 if the actions break a writer rule. 409 names the conflict with a commit after
        `read_version`. 503 means that the commit may or may not land: send the same request with
        the same `Idempotency-Key` again.
      parameters:
        - $ref: "#/components/parameters/Name"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [actions]
              properties:
                actions:
                  type: array
                  minItems: 1
                  items: { type: object, description: One Delta action. }
                read_version:
                  type: integer
                  format: int64
                  minimum: 0
                  description: The version that the writer read. Without it, a blind append.
                read:
                  type: object
                  description: What the writer read, if not the whole table.
                  additionalProperties: false
                  properties:
                    files: { type: array, items: { type: string } }
                    partitions:
                      type: array
                      items:
                        type: object
                        additionalProperties: { type: string, nullable: true }
                operation: { type: string, default: WRITE }
                batch:
                  type: boolean
                  default: true
                  description: Whether a blind append may share its version with others.
      responses:
        "201": { $ref: "#/components/responses/Committed" }
        default: { $ref: "#/components/responses/Error" }

  /v1/tables/{name}/append:
    post:
      operationId: append
      summary: Add the rows of a Parquet file in one commit
      description: |
        Needs `write`. 400 `SCHEMA_MISMATCH` names the column that does not fit. After a 503, send the
        same file with the same `Idempotency-Key` again.
      parameters:
        - $ref: "#/components/parameters/Name"
        - $ref: "#/components/parameters/IdempotencyKey"
        - name: merge_schema
          in: query
          description: Add the file's new columns to the table.
          schema: { type: boolean, default: false }
        - name: create
          in: query
          description: Make the table from the file's schema if it is absent.
          schema: { type: boolean, default: false }
      requestBody:
        required: true
        content:
          application/vnd.apache.parquet:
            schema: { type: string, format: binary }
      responses:
        "201":
          description: The commit is in the bucket.
          content:
            application/json:
              schema:
                type: object
                required: [version, files, rows]
                properties:
                  version: { type: integer, format: int64 }
                  files: { type: integer, description: Data files written. }
                  rows: { type: integer, format: int64 }
        default: { $ref: "#/components/responses/Error" }

  /v1/tables/{name}/restore:
    post:
      operationId: restoreTable
      summary: Commit a new version that equals an earlier one
      description: Needs `write`. 409 `FILES_MISSING` names the files of that version that are gone.
      parameters:
        - $ref: "#/components/parameters/Name"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              description: Either field, not both.
              properties:
                version: { type: integer, format: int64, minimum: 0 }
                timestamp:
                  description: As the `timestamp` parameter of a snapshot.
                  oneOf: [{ type: string }, { type: integer, format: int64 }]
      responses:
        "201":
          description: The commit is in the bucket. A retry gets only `version`.
          content:
            application/json:
              schema:
                type: object
                required: [version]
                properties:
                  version: { type: integer, format: int64 }
                  restored_version: { type: integer, format: int64 }
                  added_files: { type: integer, format: int64 }
                  removed_files: { type: integer, format: int64 }
        default: { $ref: "#/components/responses/Error" }

  /v1/tables/{name}/alter:
    post:
      operationId: alterTable
      summary: Change properties or comments, or add columns, in one commit
      description: Needs `write`. It raises the protocol as far as a new type or property needs.
      parameters:
        - $ref: "#/components/parameters/Name"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              minProperties: 1
              properties:
                set_properties: { type: object, additionalProperties: { type: string } }
                unset_properties: { type: array, items: { type: string } }
                comment: { type: string, description: An empty one removes the table's comment. }
                column_comments:
                  type: object
                  description: By the column's path, such as `address.zip`.
                  additionalProperties: { type: string }
                add_columns:
                  type: array
                  items:
                    type: object
                    description: A nullable field of a Delta struct.
                    required: [name, type]
                    properties:
                      parent: { type: string, description: The path of the struct that gets it. }
                    example: { name: zip, type: string, parent: address }
      responses:
        "201": { $ref: "#/components/responses/Committed" }
        default: { $ref: "#/components/responses/Error" }

  /v1/tables/{name}/jobs:
    post:
      operationId: submitJob
      summary: Queue a checkpoint, a log cleanup, a VACUUM, an OPTIMIZE, a purge, a check or an Iceberg export
      description: |
        Needs `write`, or `read` for a check. With an `Idempotency-Key` that was used before, it gives
        that job. Without one, it gives the caller's equal job if one is still queued.
      parameters:
        - $ref: "#/components/parameters/Name"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [type]
              properties:
                type:
                  type: string
                  enum: [checkpoint, cleanup, vacuum, optimize, purge, check, iceberg]
                dry_run:
                  type: boolean
                  default: false
                  description: |
                    For `cleanup`, `vacuum`, `optimize` and `purge`. List the paths, and change
                    nothing.
                where:
                  type: string
                  description: For `optimize` and `purge`. Only the files that may hold a match.
                zorder_by:
                  type: array
                  items: { type: string }
                  description: For `optimize`. The columns to cluster the rows by.
                target_size:
                  type: integer
                  format: int64
                  description: |
                    For `optimize` and `purge`. The bytes of a new file; by default the table's
                    `delta.targetFileSize`, or 256 MiB.
                retention_hours:
                  type: number
                  minimum: 0
                  description: For `vacuum`. By default the table's retention, and at least 168.
                force:
                  type: boolean
                  default: false
                  description: |
                    For `vacuum`, allow a retention below the table's, or below 168 hours. For
                    `iceberg`, write every file anew.
                lite:
                  type: boolean
                  description: For `vacuum`. Delete only files that the log removed.
                version:
                  type: integer
                  format: int64
                  minimum: 0
                  description: For `check`. Check only that this version can be read.
      responses:
        "202": { $ref: "#/components/responses/Job" }
        default: { $ref: "#/components/responses/Error" }

  /v1/tables/{name}/health:
    get:
      operationId: getTableHealth
      summary: The state of the table's files and log, and what would mend it
      parameters:
        - $ref: "#/components/parameters/Name"
      responses:
        "200":
          description: Of the newest version.
          content:
            application/json:
              schema:
                type: object
                required: [version, status, findings, num_files, size_bytes, num_records, small_files,
                           files_with_vectors, deleted_rows, commits_since_checkpoint, file_sizes]
                properties:
                  version: { type: integer, format: int64 }
                  status: { type: string, enum: [good, warning, critical] }
                  findings:
                    type: array
                    items:
                      type: object
                      required: [severity, kind, message]
                      properties:
                        severity: { type: string, enum: [warning, critical] }
                        kind: { type: string }
                        message: { type: string }
                        job: { type: object, description: A job request that would mend it. }
                  num_files: { type: integer, format: int64 }
                  size_bytes: { type: integer, format: int64 }
                  num_records: { type: integer, format: int64, nullable: true }
                  small_files: { type: integer, format: int64, description: Of at most a third of the target size. }
                  files_with_vectors: { type: integer, format: int64 }
                  deleted_rows: { type: integer, format: int64 }
                  commits_since_checkpoint: { type: integer, format: int64 }
                  file_sizes:
                    type: array
                    items:
                      type: object
                      required: [up_to, files, bytes]
                      properties:
                        up_to: { type: integer, format: int64, nullable: true, description: "In bytes, inclusive; null for the last." }
                        files: { type: integer, format: int64 }
                        bytes: { type: integer, format: int64 }
        default: { $ref: "#/components/responses/Error" }

  /v1/tables/{name}/plan:
    get:
      operationId: getTablePlan
      summary: What the scheduler would do next on the table, and why
      parameters:
        - $ref: "#/components/parameters/Name"
      responses:
        "200":
          description: The plan.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Plan" }
        default: { $ref: "#/components/responses/Error" }

  /v1/tables/{name}/holds:
    parameters:
      - $ref: "#/components/parameters/Name"
    get:
      operationId: listHolds
      summary: The table's holds that have not expired
      responses:
        "200":
          description: All of them.
          content:
            application/json:
              schema:
                type: object
                required: [holds]
                properties:
                  holds:
                    type: array
                    items: { $ref: "#/components/schemas/Hold" }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: placeHold
      summary: Keep maintenance away from the table for a time
      description: |
        Needs `write`. Scheduled jobs and those of other principals wait; the holder's own run.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [seconds]
              properties:
                name: { $ref: "#/components/schemas/RestraintName" }
                seconds: { type: integer, minimum: 1, maximum: 2592000 }
                reason: { type: string, maxLength: 1000 }
      responses:
        "201": { $ref: "#/components/responses/Hold" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: removeHold
      summary: End a hold
      description: Needs `write`, and `admin` if it is another principal's.
      parameters:
        - { name: hold, in: query, required: true, description: Its name., schema: { type: string } }
      responses:
        "200": { $ref: "#/components/responses/Hold" }
        default: { $ref: "#/components/responses/Error" }

  /v1/tables/{name}/pins:
    parameters:
      - $ref: "#/components/parameters/Name"
    get:
      operationId: listPins
      summary: The table's pins that have not expired
      responses:
        "200":
          description: All of them.
          content:
            application/json:
              schema:
                type: object
                required: [pins]
                properties:
                  pins:
                    type: array
                    items: { $ref: "#/components/schemas/Pin" }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: placePin
      summary: Keep a version readable, whatever the retention
      description: Needs `write`. It answers once the version has been checked to be readable.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                name: { $ref: "#/components/schemas/RestraintName" }
                version:
                  type: integer
                  format: int64
                  minimum: 0
                  description: By default the newest.
                seconds:
                  type: integer
                  format: int64
                  minimum: 1
                  maximum: 3153600000
                  description: Without it, the pin does not expire.
                reason: { type: string, maxLength: 1000 }
      responses:
        "201": { $ref: "#/components/responses/Pin" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: removePin
      summary: Remove a pin
      description: Needs `write`, and `admin` if it is another principal's.
      parameters:
        - { name: pin, in: query, required: true, description: Its name., schema: { type: string } }
      responses:
        "200": { $ref: "#/components/responses/Pin" }
        default: { $ref: "#/components/responses/Error" }

  /v1/tables/{name}/freeze:
    post:
      operationId: freezeTable
      summary: Stop the table's commits
      description: |
        Needs `admin`. It answers once no commit is in flight, with the version at which the table
        stands. New commits then get 503 `TABLE_FROZEN`. After a 503 of its own, send it again.
      parameters:
        - $ref: "#/components/parameters/Name"
      responses:
        "200": { $ref: "#/components/responses/Table" }
        default: { $ref: "#/components/responses/Error" }

  /v1/tables/{name}/unfreeze:
    post:
      operationId: unfreezeTable
      summary: Resume a frozen table's commits
      description: |
        Needs `admin`.
      parameters:
        - $ref: "#/components/parameters/Name"
      responses:
        "200": { $ref: "#/components/responses/Table" }
        default: { $ref: "#/components/responses/Error" }

  /v1/tables/{name}/release:
    post:
      operationId: releaseTable
      summary: Hand the table back to other writers
      description: |
        Needs `admin`. As a freeze, but commits get 403 `TABLE_RELEASED` until the table is adopted.
      parameters:
        - $ref: "#/components/parameters/Name"
      responses:
        "200": { $ref: "#/components/responses/Table" }
        default: { $ref: "#/components/responses/Error" }

  /v1/tables/{name}/adopt:
    post:
      operationId: adoptTable
      summary: Make deltad the arbiter of a table, whatever its state
      description: |
        Needs `admin`. It does not look at an old DynamoDB table; `deltactl adopt` does that first.
      parameters:
        - $ref: "#/components/parameters/Name"
      responses:
        "200": { $ref: "#/components/responses/Table" }
        default: { $ref: "#/components/responses/Error" }

  /v1/tables/{name}/bypasses:
    get:
      operationId: getBypasses
      summary: Who wrote the latest versions around deltad
      description: |
        Looks at up to `limit` versions (by default 1000), of those since the table was registered or
        adopted and young enough for deltad to remember its own.
      parameters:
        - $ref: "#/components/parameters/Name"
        - $ref: "#/components/parameters/Limit"
      responses:
        "200":
          description: The versions that deltad did not publish, oldest first.
          content:
            application/json:
              schema:
                type: object
                required: [examined, bypasses]
                properties:
                  examined: { type: integer }
                  bypasses:
                    type: array
                    items:
                      type: object
                      required: [version, timestamp, engine, user]
                      properties:
                        version: { type: integer, format: int64 }
                        timestamp: { type: integer, format: int64 }
                        engine: { type: string, nullable: true }
                        user: { type: string, nullable: true }
        default: { $ref: "#/components/responses/Error" }

  /v1/dropped:
    get:
      operationId: listDroppedTables
      summary: List the dropped managed tables that the caller may read and that can be brought back
      parameters:
        - { name: table, in: query, description: Only those that had this name., schema: { type: string } }
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/PageToken"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [tables, next_page_token]
                properties:
                  tables:
                    type: array
                    items: { $ref: "#/components/schemas/Table" }
                  next_page_token: { type: string, nullable: true }
        default: { $ref: "#/components/responses/Error" }

  /v1/dropped/{id}/undrop:
    post:
      operationId: undropTable
      summary: Bring back a dropped managed table
      description: >
        Needs `write` on the name that it had and on the one that it gets. Needs `admin` on the
        table if it is frozen or released, or if the new name would give the caller `admin`.
      parameters:
        - { name: id, in: path, required: true, schema: { type: string, format: uuid } }
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                name: { type: string, description: By default the name that it had. }
      responses:
        "200": { $ref: "#/components/responses/Table" }
        default: { $ref: "#/components/responses/Error" }

  /v1/jobs:
    get:
      operationId: listJobs
      summary: List the jobs of the tables that the caller may read, newest first
      description: Results come without their lists of over 20 items or 4 KiB.
      parameters:
        - { name: table, in: query, schema: { type: string } }
        - { name: state, in: query, schema: { $ref: "#/components/schemas/JobState" } }
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/PageToken"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [jobs, next_page_token]
                properties:
                  jobs:
                    type: array
                    items: { $ref: "#/components/schemas/Job" }
                  next_page_token: { type: string, nullable: true }
        default: { $ref: "#/components/responses/Error" }

  /v1/jobs/{id}:
    get:
      operationId: getJob
      summary: A job, waiting for its end if asked to
      parameters:
        - $ref: "#/components/parameters/JobId"
        - name: wait
          in: query
          description: How many seconds to wait if it has not ended.
          schema: { type: number, minimum: 0, maximum: 300, default: 0 }
      responses:
        "200": { $ref: "#/components/responses/Job" }
        default: { $ref: "#/components/responses/Error" }

  /v1/jobs/{id}/cancel:
    post:
      operationId: cancelJob
      summary: End a job; what it has done stays done
      description: |
        Needs `write` on its table, or to be its submitter. It waits up to 30 seconds for the job to
        stop. One that has ended keeps its state.
      parameters:
        - $ref: "#/components/parameters/JobId"
      responses:
        "200": { $ref: "#/components/responses/Job" }
        default: { $ref: "#/components/responses/Error" }

  /v1/audit:
    get:
      operationId: listAuditEvents
      summary: Who changed what, and who was refused, newest first
      description: Needs the grant `admin:*`.
      parameters:
        - { name: table, in: query, schema: { type: string } }
        - { name: principal, in: query, schema: { type: string } }
        - { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 1000, default: 100 } }
        - { name: page_token, in: query, schema: { type: string } }
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [events, next_page_token]
                properties:
                  events:
                    type: array
                    items:
                      type: object
                      required: [at, principal, action, detail, request_id, front, outcome]
                      properties:
                        at: { type: integer, format: int64 }
                        principal: { type: string, nullable: true, description: Null unless the caller proved it. }
                        action: { type: string }
                        table: { type: string }
                        detail: { type: object }
                        request_id: { type: string, nullable: true }
                        front: { type: string, enum: [rest, gateway, dynamodb, unity, iceberg, sharing, daemon] }
                        outcome: { type: string, enum: [ok, refused, failed] }
                  next_page_token: { type: string, nullable: true }
        default: { $ref: "#/components/responses/Error" }

  /v1/plan:
    get:
      operationId: listPlans
      summary: The plans of the tables that the caller may read, by name
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/PageToken"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [tables, next_page_token]
                properties:
                  tables:
                    type: array
                    items: { $ref: "#/components/schemas/Plan" }
                  next_page_token: { type: string, nullable: true }
        default: { $ref: "#/components/responses/Error" }

  /v1/convert:
    post:
      operationId: convert
      summary: Queue a job that makes a table of a folder of Parquet files
      description: Needs `admin` on the location and `write` on the name. No data is rewritten.
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [location]
              properties:
                location: { type: string, example: "s3://lake/raw/clicks" }
                name: { type: string, description: By default one made from its path. }
                partition_columns:
                  type: array
                  description: One for each level of `NAME=VALUE` folders. By default, inferred.
                  items:
                    type: object
                    additionalProperties: false
                    required: [name, type]
                    properties:
                      name: { type: string }
                      type: { type: string, example: date }
                properties: { type: object }
      responses:
        "202": { $ref: "#/components/responses/Job" }
        default: { $ref: "#/components/responses/Error" }

  /v1/discover:
    post:
      operationId: discoverTables
      summary: Find the tables under a location and register them
      description: |
        Needs `admin` on the location. Each table gets a name made from its path. The reply is a
        stream of events, and is whole only if its last one is `done`.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [location]
              properties:
                location: { type: string, example: "s3://lake/sales" }
                dry_run: { type: boolean, default: false }
      responses:
        "200":
          description: |
            One object a line, by its `event`:

            - `table`: `{location, name, version, outcome, reason}`. `outcome` is `registered`,
              `would_register`, `known` or `skipped`; `reason` says why it was skipped. A skipped
              one has no `name`, and a folder that cannot be searched no `version`.
            - `progress`, and last `done`: `{folders, tables, registered}`, as counts so far.
            - `error`, last: `{code, message}`.
          content:
            application/x-ndjson:
              schema: { type: string }
        default: { $ref: "#/components/responses/Error" }

  /v1/log:
    put:
      operationId: putCommit
      summary: Publish a commit's bytes as exactly one version
      description: |
        409 `VERSION_EXISTS` if another commit is there; it is readable by then. 503 means that the
        commit may or may not land: send the same request again.
      parameters:
        - name: path
          in: query
          required: true
          schema: { type: string }
          example: s3://lake/orders/_delta_log/00000000000000000001.json
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content:
          application/x-ndjson:
            schema: { type: string }
      responses:
        "201": { $ref: "#/components/responses/Committed" }
        default: { $ref: "#/components/responses/Error" }

components:
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
      description: A principal's secret. Not asked for while no principal is configured.

  parameters:
    Name:
      name: name
      in: path
      required: true
      description: "`catalog.schema.table`; `orders` means `main.default.orders`."
      schema: { type: string }
    JobId:
      name: id
      in: path
      required: true
      schema: { type: string }
    Version:
      name: version
      in: query
      schema: { type: integer, format: int64, minimum: 0 }
    Timestamp:
      name: timestamp
      in: query
      description: |
        In place of `version`: the one that was current then. RFC 3339, `2026-05-10 14:00:00`, a
        date (its midnight) or milliseconds since the epoch. Without a zone it is UTC.
      schema: { type: string }
    Limit:
      name: limit
      in: query
      description: The most entries on a page; by default 1000 tables, or 100 versions or jobs.
      schema: { type: integer, minimum: 1, maximum: 1000 }
    PageToken:
      name: page_token
      in: query
      description: The `next_page_token` of the page before.
      schema: { type: string }
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: |
        Marks a retry, for one principal and table. At most 255 bytes of UTF-8. 422 if it was used
        for other content.
      schema: { type: string, minLength: 1, maxLength: 255 }

  responses:
    Ok:
      description: Yes.
      content:
        application/json:
          schema:
            type: object
            required: [status]
            properties:
              status: { type: string, enum: [ok] }
    Table:
      description: The table.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Table" }
    Job:
      description: The job.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Job" }
    Hold:
      description: The hold.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Hold" }
    Pin:
      description: The pin.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Pin" }
    DynamoDB:
      description: DynamoDB's reply or error.
      content:
        application/x-amz-json-1.0:
          schema: { type: object }
    Committed:
      description: The commit is in the bucket.
      content:
        application/json:
          schema:
            type: object
            required: [version]
            properties:
              version: { type: integer, format: int64 }
    Error:
      description: A refusal or a failure.
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error:
                type: object
                required: [code, message]
                properties:
                  code: { type: string, example: TABLE_NOT_FOUND }
                  message: { type: string }

  schemas:
    Table:
      type: object
      required: [name, location, version, state]
      properties:
        state: { type: string, enum: [active, frozen, released] }
        name: { type: string }
        location: { type: string }
        version: { type: integer, format: int64 }
        managed: { type: boolean, description: Only a managed table has it. }
        id: { type: string, format: uuid, description: Of a managed table. }
        dropped: { type: integer, format: int64, description: When a managed table was dropped. }
        expires: { type: integer, format: int64, description: From when its files may be deleted. }

    Snapshot:
      type: object
      required:
        - version
        - timestamp
        - timestamp_source
        - protocol
        - metadata
        - num_files
        - size_bytes
        - num_records
        - transactions
        - domain_metadata
      properties:
        version: { type: integer, format: int64 }
        timestamp: { type: integer, format: int64 }
        timestamp_source: { $ref: "#/components/schemas/TimestampSource" }
        protocol: { type: object, description: The `protocol` action. }
        metadata: { type: object, description: The `metaData` action. }
        num_files: { type: integer, format: int64 }
        size_bytes: { type: integer, format: int64 }
        num_records:
          type: integer
          format: int64
          nullable: true
          description: Rows, less those that deletion vectors hide. Null if a file does not say.
        transactions:
          type: object
          description: The newest version of each application, by its `appId`.
          additionalProperties: { type: integer, format: int64 }
        domain_metadata:
          type: object
          description: The configuration of each domain, by its name.
          additionalProperties: { type: string }

    TimestampSource:
      type: string
      enum: [commit, file]
      description: |
        `commit` for an in-commit timestamp. `file` for the time of the log's file, which copying
        the table changes.

    Change:
      type: object
      required: [version, timestamp, timestamp_source, actions, change_data_files]
      properties:
        version: { type: integer, format: int64 }
        timestamp: { type: integer, format: int64 }
        timestamp_source: { $ref: "#/components/schemas/TimestampSource" }
        actions:
          type: array
          description: Every action of the version, as in the log.
          items: { type: object }
        change_data_files:
          type: array
          description: |
            The fields of its `cdc` actions. If there are any, they alone hold the changed rows;
            otherwise the `add` and `remove` actions with `dataChange` do.
          items: { type: object }

    HistoryEntry:
      type: object
      required: [version, timestamp, timestamp_source, operation, commit_info, transactions]
      properties:
        version: { type: integer, format: int64 }
        timestamp: { type: integer, format: int64 }
        timestamp_source: { $ref: "#/components/schemas/TimestampSource" }
        operation: { type: string, nullable: true }
        commit_info: { type: object, nullable: true, description: The `commitInfo` action. }
        transactions:
          type: array
          description: Each request that deltad wrote into this version; none for an engine's own.
          items:
            type: object
            required: [principal, idempotency_key, operation]
            properties:
              principal: { type: string, nullable: true }
              idempotency_key: { type: string, nullable: true }
              operation: { type: string, nullable: true }

    JobState:
      type: string
      enum: [queued, running, succeeded, failed, cancelled]

    Job:
      type: object
      required:
        - id
        - type
        - table
        - location
        - state
        - principal
        - scheduled
        - request
        - attempts
        - created
        - started
        - finished
        - progress
        - waiting
        - result
        - error
      properties:
        id: { type: string }
        type:
          type: string
          enum:
            [checkpoint, cleanup, vacuum, optimize, spark_optimize, purge, check, convert, erase, iceberg]
          description: An `optimize` that the table's policy hands to Spark is a `spark_optimize`.
        table: { type: string }
        location: { type: string }
        state: { $ref: "#/components/schemas/JobState" }
        principal: { type: string, description: Whom it acts as. }
        request_id: { type: string, nullable: true, description: The X-Request-Id of its submission. }
        scheduled: { type: boolean, description: Whether the scheduler submitted it. }
        request: { type: object }
        attempts: { type: integer, description: How often it has been started. }
        created: { type: integer, format: int64 }
        started: { type: integer, format: int64, nullable: true, description: The last attempt's. }
        finished: { type: integer, format: int64, nullable: true }
        progress:
          type: object
          nullable: true
          required: [phase, done, total]
          properties:
            phase: { type: string }
            done: { type: integer, format: int64 }
            total: { type: integer, format: int64, description: 0 if it is unknown. }
        waiting: { type: string, nullable: true, description: Why a queued job has not started. }
        result:
          description: By its `type`. Null until it has succeeded.
          anyOf:
            - $ref: "#/components/schemas/CheckpointResult"
            - $ref: "#/components/schemas/DeletionResult"
            - $ref: "#/components/schemas/RewriteResult"
            - $ref: "#/components/schemas/CheckResult"
            - $ref: "#/components/schemas/ConvertResult"
            - $ref: "#/components/schemas/IcebergResult"
            - { type: object, nullable: true, enum: [null] }
        error:
          type: object
          nullable: true
          description: Why the last attempt failed, also while a retry is to come.
          required: [code, message]
          properties:
            code: { type: string }
            message: { type: string }

    CheckpointResult:
      type: object
      required: [version, written, actions, size_bytes]
      properties:
        version: { type: integer, format: int64 }
        written: { type: boolean, description: False if the version had a checkpoint already. }
        actions: { type: integer, format: int64 }
        size_bytes: { type: integer, format: int64 }

    IcebergResult:
      type: object
      required: [version, metadata_location, snapshot_id, written, incremental, files]
      properties:
        version: { type: integer, format: int64, description: Of the Delta table. }
        metadata_location: { type: string }
        snapshot_id: { type: integer, format: int64 }
        written: { type: boolean, description: False if the version had an export already. }
        incremental: { type: boolean, description: Whether it was made from the last export. }
        files: { type: integer, format: int64, description: The table's data files. }
        manifests_written: { type: integer, format: int64 }
        manifests_reused: { type: integer, format: int64 }
        files_deleted: { type: integer, format: int64, description: Of old exports. }

    DeletionResult:
      type: object
      description: What `cleanup`, `vacuum` or `erase` deleted, or in a dry run would delete.
      required: [dry_run, files, bytes]
      properties:
        dry_run: { type: boolean }
        files: { type: integer, format: int64 }
        bytes: { type: integer, format: int64 }
        paths: { type: array, items: { type: string }, description: In a dry run. }
        retention_hours: { type: number, description: Of `vacuum`. }
        spared: { type: integer, format: int64, description: Of `erase`. Files that it left. }
        oldest_version:
          type: integer
          format: int64
          nullable: true
          description: Of `cleanup`. The version from which the log stays.
        note: { type: string, description: Why less was deleted than might be expected. }

    RewriteResult:
      type: object
      description: What `optimize`, `spark_optimize` or `purge` rewrote, or in a dry run would.
      required: [dry_run, bins, files_removed, files_added, bytes_removed, bytes_added]
      properties:
        dry_run: { type: boolean }
        versions: { type: array, items: { type: integer, format: int64 } }
        bins: { type: integer, format: int64, description: Groups of files rewritten together. }
        bins_dropped:
          type: integer
          format: int64
          description: Those given up because another commit changed their files. Not from Spark.
        files_removed: { type: integer, format: int64 }
        files_added: { type: integer, format: int64 }
        bytes_removed: { type: integer, format: int64 }
        bytes_added: { type: integer, format: int64 }
        rows: { type: integer, format: int64, description: Not from Spark. }
        skipped:
          type: array
          description: Files that deltad cannot rewrite.
          items:
            type: object
            required: [path, reason]
            properties:
              path: { type: string }
              reason: { type: string }
        note: { type: string }
        plan:
          type: array
          description: The bins of a dry run.
          items:
            type: object
            required: [partition, files, bytes, paths]
            properties:
              partition: { type: object, additionalProperties: { type: string, nullable: true } }
              files: { type: integer, format: int64 }
              bytes: { type: integer, format: int64 }
              paths: { type: array, items: { type: string } }
        remains:
          type: array
          description: Of `purge`. Where deleted values may still be.
          items:
            type: object
            required: [where, detail, until]
            properties:
              where: { type: string }
              detail: { type: string }
              until:
                type: string
                format: date-time
                nullable: true
                description: When they can go. Null if time does not end it.

    CheckResult:
      type: object
      required: [healthy, version, oldest_readable_version, missing_count, unchecked_count]
      properties:
        healthy: { type: boolean }
        version: { type: integer, format: int64 }
        oldest_readable_version: { type: integer, format: int64, nullable: true }
        problems: { type: array, items: { type: string } }
        gaps:
          type: array
          description: Runs of versions that the log lacks.
          items:
            type: object
            required: [first, last]
            properties:
              first: { type: integer, format: int64 }
              last: { type: integer, format: int64 }
        missing_files: { type: array, items: { type: string }, description: The first of them. }
        missing_count: { type: integer, format: int64 }
        unchecked_count:
          type: integer
          format: int64
          description: Files outside the table's storage, which are not looked for.

    ConvertResult:
      type: object
      required: [name, files, rows, bytes]
      properties:
        name: { type: string }
        files: { type: integer, format: int64 }
        rows: { type: integer, format: int64 }
        bytes: { type: integer, format: int64 }

    Plan:
      type: object
      required: [table, policy, scheduled, reason, steps]
      properties:
        table: { type: string }
        policy: { type: string, nullable: true }
        scheduled: { type: boolean, description: Whether the scheduler may act on the table now. }
        reason: { type: string, nullable: true, description: Why it may not. }
        steps:
          type: array
          items:
            type: object
            required: [type, due, reason, at, job]
            properties:
              type: { type: string, enum: [checkpoint, vacuum, cleanup, optimize, iceberg] }
              due: { type: boolean }
              reason: { type: string }
              at:
                type: integer
                format: int64
                nullable: true
                description: When it falls due. Null if time alone will not bring that about.
              job: { type: string, nullable: true, description: The id of the job that is at it. }

    RestraintName:
      type: string
      minLength: 1
      maxLength: 200
      description: By default a new one. The name of one of the caller's own renews that.

    Hold:
      type: object
      required: [name, principal, reason, expires]
      properties:
        name: { type: string }
        principal: { type: string }
        reason: { type: string, nullable: true }
        expires: { type: integer, format: int64 }

    Pin:
      type: object
      required: [name, version, principal, reason, expires]
      properties:
        name: { type: string }
        version: { type: integer, format: int64 }
        principal: { type: string }
        reason: { type: string, nullable: true }
        expires: { type: integer, format: int64, nullable: true }

    Storage:
      type: object
      required: [name, url, endpoint, region, state, conditional_put, problem]
      properties:
        name: { type: string }
        url: { type: string }
        endpoint: { type: string, nullable: true }
        region: { type: string, nullable: true }
        state:
          type: string
          enum: [starting, owned, unreachable, other_owner, taking_over]
        conditional_put:
          type: string
          enum: [unknown, honoured, ignored, rejected]
          description: What the store does with `If-None-Match`.
        problem:
          type: string
          nullable: true
          description: Why deltad may not write to it, or which file of its catalog mirror is damaged.

    Overview:
      type: object
      required: [now, step_seconds, series, totals, fronts, attention]
      properties:
        now: { type: integer, format: int64 }
        step_seconds: { type: integer }
        series:
          type: array
          description: Oldest first, with none from before the start. The last has not ended.
          items:
            type: object
            required: [at, commits, conflicts, latency_p50_ms, latency_p99_ms]
            properties:
              at: { type: integer, format: int64, description: When the step began. }
              commits: { type: integer }
              conflicts: { type: integer }
              latency_p50_ms: { type: number, nullable: true }
              latency_p99_ms: { type: number, nullable: true }
        totals:
          type: object
          required: [tables, commits, conflicts, bypassed, queued, pending_claims]
          additionalProperties: { type: integer }
        fronts:
          type: array
          items:
            type: object
            required: [name, commits, conflicts]
            properties:
              name: { type: string }
              commits: { type: integer }
              conflicts: { type: integer }
        attention:
          type: array
          description: The critical first. After 20 of a kind, one more gives their number.
          items:
            type: object
            required: [severity, kind, message]
            properties:
              severity: { type: string, enum: [warning, critical] }
              kind:
                type: string
                enum:
                  - storage_unreachable
                  - storage_not_owned
                  - unsafe_bypass
                  - pending_claim
                  - storage_taking_over
                  - mirror_damaged
                  - store_throttling
                  - bypass
                  - job_failed
                  - table_frozen
              message: { type: string }
              table: { type: string }
              job: { type: string, description: The job's id. }
              storage: { type: string }

    Status:
      type: object
      required:
        [principal, gateway_port, tls, version, uptime_seconds, tables, storages, commits, jobs]
      properties:
        principal: { type: string, nullable: true, description: The caller. }
        gateway_port: { type: integer }
        tls: { type: boolean, description: Whether both listeners speak TLS. }
        reload:
          type: object
          nullable: true
          description: The last reload by SIGHUP. Null before the first, and without `admin:*`.
          required: [count, at, error, needs_restart]
          properties:
            count: { type: integer, description: How many have ended since the start. }
            at: { type: integer, format: int64, description: Epoch milliseconds. }
            error: { type: string, nullable: true, description: Why it changed nothing. }
            needs_restart:
              type: array
              description: Changed keys that take effect only at a start.
              items: { type: string }
        version: { type: string }
        uptime_seconds: { type: integer, format: int64 }
        tables: { type: integer, description: How many the caller may read. }
        storages:
          type: array
          description: Those that the caller may read as a whole.
          items: { $ref: "#/components/schemas/Storage" }
        commits:
          type: object
          description: Counts since the daemon started, and the work in hand.
          required: [versions, acknowledged, conflicts, bypassed, queued, pending_claims]
          properties:
            versions: { type: integer, description: Versions published. }
            acknowledged: { type: integer, description: Requests answered with a version. }
            conflicts: { type: integer }
            bypassed: { type: integer, description: Versions found written around deltad. }
            queued: { type: integer }
            pending_claims: { type: integer, description: Claims that wait to be rolled forward. }
        jobs:
          type: object
          description: How many of the jobs that the caller may see are in each state.
          additionalProperties: { type: integer }
