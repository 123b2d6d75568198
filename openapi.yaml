openapi: 3.1.0
info:
  title: duehook
  description: |-
    Call this URL at that time, signed, with retries.

    Unknown and repeated fields are refused. `null` for an optional field means absent. Errors are RFC 9457 problem details with a stable `code`. A security requirement names the narrowest scope that may make the call: `manage` includes `write`, which includes `read`.
  license:
    name: MIT
    identifier: MIT
  version: 0.1.0
servers:
- url: /
  description: The node that serves this document.
paths:
  /v1/jobs:
    get:
      tags:
      - jobs
      summary: List jobs
      description: |-
        Newest first, without their payloads. Every filter that is given must hold. A page can be short,
        or empty, and still have a `next_cursor`.
      operationId: list_jobs
      parameters:
      - name: state
        in: query
        description: '`dead` gives the dead-letter list.'
        required: false
        schema:
          $ref: '#/components/schemas/State'
      - name: tag
        in: query
        required: false
        schema:
          $ref: '#/components/schemas/Name'
      - name: key
        in: query
        required: false
        schema:
          $ref: '#/components/schemas/Key'
      - name: origin
        in: query
        required: false
        schema:
          $ref: '#/components/schemas/Origin'
      - name: flow
        in: query
        required: false
        schema:
          $ref: '#/components/schemas/Name'
      - name: flow_key
        in: query
        required: false
        schema:
          $ref: '#/components/schemas/Key'
      - name: to
        in: query
        description: The name of a destination.
        required: false
        schema:
          $ref: '#/components/schemas/Name'
      - name: parent
        in: query
        description: The job of which they are copies, notices or resends.
        required: false
        schema:
          type: string
      - name: dead_reason
        in: query
        required: false
        schema:
          $ref: '#/components/schemas/DeadReason'
      - name: last_status
        in: query
        description: The status of the answer to their latest attempt.
        required: false
        schema:
          type: integer
          format: int32
          maximum: 999
          minimum: 100
      - name: schedule
        in: query
        description: The name of the schedule that made the jobs.
        required: false
        schema:
          $ref: '#/components/schemas/Name'
      - name: run_at_from
        in: query
        description: 'Only jobs whose `run_at` is this or later: RFC 3339, or Unix seconds or milliseconds.'
        required: false
        schema:
          type: string
      - name: run_at_to
        in: query
        description: Only jobs whose `run_at` is before this.
        required: false
        schema:
          type: string
      - name: finished_from
        in: query
        description: Only jobs that finished at this time or later.
        required: false
        schema:
          type: string
      - name: finished_to
        in: query
        description: Only jobs that finished before this.
        required: false
        schema:
          type: string
      - name: cursor
        in: query
        description: The `next_cursor` of the page before.
        required: false
        schema:
          type: string
      - name: limit
        in: query
        description: The most items to return. 100 by default.
        required: false
        schema:
          type: integer
          format: int32
          maximum: 1000
          minimum: 1
      responses:
        '200':
          description: A page of jobs.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JobList'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - read
    post:
      tags:
      - jobs
      summary: Create a job
      description: The answer comes once the job is on disk. With a `key`, this acts as `PUT /v1/expiries/{key}`.
      operationId: create_job
      parameters:
      - name: Idempotency-Key
        in: header
        description: |-
          Makes the request safe to repeat for 24 hours: the same request again changes nothing and
          gets the first answer, and a different one gets 409.
        required: false
        schema:
          type: string
          maxLength: 256
          minLength: 1
          pattern: ^[ -~]+$
      - name: traceparent
        in: header
        description: A W3C trace context, which goes out with each delivery. A malformed one is ignored.
        required: false
        schema:
          type: string
      - name: tracestate
        in: header
        description: What tracing systems add to that context. Up to 32 entries and 512 bytes go out with it.
        required: false
        schema:
          type: string
      - name: If-Match
        in: header
        description: The `ETag` of an earlier answer. The write gets 412 if the thing has changed or is gone.
        required: false
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the write gets 412 if the thing exists.
        required: false
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewJob'
        required: true
      responses:
        '200':
          description: The job that replaced the key's live one, or that the terms kept.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '201':
          description: The new job.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '204':
          description: The key has had this `version`, and no job of it is kept.
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '408':
          $ref: '#/components/responses/TooSlow'
        '409':
          description: |-
            The `version` is stale.

            Or: The `Idempotency-Key` was used for a different request.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '410':
          $ref: '#/components/responses/JobErased'
        '412':
          $ref: '#/components/responses/PreconditionFailed'
        '413':
          $ref: '#/components/responses/TooLarge'
        '415':
          $ref: '#/components/responses/UnsupportedEncoding'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
  /v1/jobs/{id}:
    get:
      tags:
      - jobs
      summary: Get a job
      operationId: get_job
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: The job, with its payload.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          $ref: '#/components/responses/NotFound'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - read
    delete:
      tags:
      - jobs
      summary: Cancel a job
      operationId: cancel_job
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      - name: Idempotency-Key
        in: header
        description: |-
          Makes the request safe to repeat for 24 hours: the same request again changes nothing and
          gets the first answer, and a different one gets 409.
        required: false
        schema:
          type: string
          maxLength: 256
          minLength: 1
          pattern: ^[ -~]+$
      - name: If-Match
        in: header
        description: The `ETag` of an earlier answer. The write gets 412 if the thing has changed or is gone.
        required: false
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the write gets 412 if the thing exists.
        required: false
        schema:
          type: string
      responses:
        '200':
          description: 'Cancelled: nothing is in flight and nothing will start.'
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '202':
          description: An attempt is in flight and none will follow. The job ends `delivered` on a 2xx, else `cancelled`.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          $ref: '#/components/responses/NotFound'
        '409':
          description: |-
            The job is already delivered or dead.

            Or: The `Idempotency-Key` was used for a different request.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '410':
          $ref: '#/components/responses/JobErased'
        '412':
          $ref: '#/components/responses/PreconditionFailed'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
    patch:
      tags:
      - jobs
      summary: Move or repair a job
      description: Moves a waiting job, or repairs the `url`, `headers` or `flow` of a waiting or dead one.
      operationId: update_job
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      - name: Idempotency-Key
        in: header
        description: |-
          Makes the request safe to repeat for 24 hours: the same request again changes nothing and
          gets the first answer, and a different one gets 409.
        required: false
        schema:
          type: string
          maxLength: 256
          minLength: 1
          pattern: ^[ -~]+$
      - name: If-Match
        in: header
        description: The `ETag` of an earlier answer. The write gets 412 if the thing has changed or is gone.
        required: false
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the write gets 412 if the thing exists.
        required: false
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/JobPatch'
        required: true
      responses:
        '200':
          description: The changed job.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          $ref: '#/components/responses/NotFound'
        '408':
          $ref: '#/components/responses/TooSlow'
        '409':
          description: |-
            The job's state does not allow the change.

            Or: The `Idempotency-Key` was used for a different request.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '410':
          $ref: '#/components/responses/JobErased'
        '412':
          $ref: '#/components/responses/PreconditionFailed'
        '413':
          $ref: '#/components/responses/TooLarge'
        '415':
          $ref: '#/components/responses/UnsupportedEncoding'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
  /v1/jobs/{id}/replay:
    post:
      tags:
      - jobs
      summary: Replay a job
      description: |-
        A dead job gets a fresh set of attempts, with the same id and its history. A retrying one is
        tried now.
      operationId: replay_job
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      - name: Idempotency-Key
        in: header
        description: |-
          Makes the request safe to repeat for 24 hours: the same request again changes nothing and
          gets the first answer, and a different one gets 409.
        required: false
        schema:
          type: string
          maxLength: 256
          minLength: 1
          pattern: ^[ -~]+$
      - name: If-Match
        in: header
        description: The `ETag` of an earlier answer. The write gets 412 if the thing has changed or is gone.
        required: false
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the write gets 412 if the thing exists.
        required: false
        schema:
          type: string
      responses:
        '200':
          description: The job, due now.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          $ref: '#/components/responses/NotFound'
        '409':
          description: |-
            The job is neither dead nor retrying, or a newer job holds its key.

            Or: The `Idempotency-Key` was used for a different request.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '410':
          $ref: '#/components/responses/JobErased'
        '412':
          $ref: '#/components/responses/PreconditionFailed'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
  /v1/jobs/{id}/resend:
    post:
      tags:
      - jobs
      summary: Resend a job
      description: Sends a delivered job again as a new job, which has a new id, no key, and this one as its `parent`.
      operationId: resend_job
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      - name: Idempotency-Key
        in: header
        description: |-
          Makes the request safe to repeat for 24 hours: the same request again changes nothing and
          gets the first answer, and a different one gets 409.
        required: false
        schema:
          type: string
          maxLength: 256
          minLength: 1
          pattern: ^[ -~]+$
      responses:
        '201':
          description: The new job, due now.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          $ref: '#/components/responses/NotFound'
        '409':
          description: |-
            The job has not been delivered.

            Or: The `Idempotency-Key` was used for a different request.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '410':
          $ref: '#/components/responses/JobErased'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
  /v1/jobs/export:
    get:
      tags:
      - jobs
      summary: Export jobs
      description: |-
        As the list of jobs, but with their payloads, and only the unfinished ones unless `state` is given.
        A page ends early once it has 4 MiB of payloads. `held_by` is always null.
      operationId: export_jobs
      parameters:
      - name: state
        in: query
        description: '`dead` gives the dead-letter list.'
        required: false
        schema:
          $ref: '#/components/schemas/State'
      - name: tag
        in: query
        required: false
        schema:
          $ref: '#/components/schemas/Name'
      - name: key
        in: query
        required: false
        schema:
          $ref: '#/components/schemas/Key'
      - name: origin
        in: query
        required: false
        schema:
          $ref: '#/components/schemas/Origin'
      - name: flow
        in: query
        required: false
        schema:
          $ref: '#/components/schemas/Name'
      - name: flow_key
        in: query
        required: false
        schema:
          $ref: '#/components/schemas/Key'
      - name: to
        in: query
        description: The name of a destination.
        required: false
        schema:
          $ref: '#/components/schemas/Name'
      - name: parent
        in: query
        description: The job of which they are copies, notices or resends.
        required: false
        schema:
          type: string
      - name: dead_reason
        in: query
        required: false
        schema:
          $ref: '#/components/schemas/DeadReason'
      - name: last_status
        in: query
        description: The status of the answer to their latest attempt.
        required: false
        schema:
          type: integer
          format: int32
          maximum: 999
          minimum: 100
      - name: schedule
        in: query
        description: The name of the schedule that made the jobs.
        required: false
        schema:
          $ref: '#/components/schemas/Name'
      - name: run_at_from
        in: query
        description: 'Only jobs whose `run_at` is this or later: RFC 3339, or Unix seconds or milliseconds.'
        required: false
        schema:
          type: string
      - name: run_at_to
        in: query
        description: Only jobs whose `run_at` is before this.
        required: false
        schema:
          type: string
      - name: finished_from
        in: query
        description: Only jobs that finished at this time or later.
        required: false
        schema:
          type: string
      - name: finished_to
        in: query
        description: Only jobs that finished before this.
        required: false
        schema:
          type: string
      - name: cursor
        in: query
        description: The `next_cursor` of the page before.
        required: false
        schema:
          type: string
      - name: limit
        in: query
        description: The most items to return. 100 by default.
        required: false
        schema:
          type: integer
          format: int32
          maximum: 1000
          minimum: 1
      responses:
        '200':
          description: A page of jobs.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JobList'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - read
  /v1/jobs/{id}/attempts:
    get:
      tags:
      - jobs
      summary: List a job's attempts
      description: Oldest first. The list holds the last 1,000.
      operationId: list_attempts
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      - name: cursor
        in: query
        description: The `next_cursor` of the page before.
        required: false
        schema:
          type: string
      - name: limit
        in: query
        description: The most items to return. 100 by default.
        required: false
        schema:
          type: integer
          format: int32
          maximum: 1000
          minimum: 1
      responses:
        '200':
          description: A page of attempts.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AttemptList'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          $ref: '#/components/responses/NotFound'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - read
  /v1/attempts:
    get:
      tags:
      - attempts
      summary: List all attempts
      description: |-
        Those of every job that is kept, newest first. Every filter that is given must hold. A page can be
        short, or empty, and still have a `next_cursor`.
      operationId: list_attempt
      parameters:
      - name: outcome
        in: query
        required: false
        schema:
          $ref: '#/components/schemas/AttemptOutcome'
      - name: status
        in: query
        description: The status of the receiver's answer.
        required: false
        schema:
          type: integer
          format: int32
          maximum: 999
          minimum: 100
      - name: origin
        in: query
        description: Where the attempts went, also if their destination has moved since.
        required: false
        schema:
          $ref: '#/components/schemas/Origin'
      - name: to
        in: query
        description: The name of a destination.
        required: false
        schema:
          $ref: '#/components/schemas/Name'
      - name: flow
        in: query
        required: false
        schema:
          $ref: '#/components/schemas/Name'
      - name: schedule
        in: query
        description: The name of the schedule that made the jobs.
        required: false
        schema:
          $ref: '#/components/schemas/Name'
      - name: started_from
        in: query
        description: 'Only attempts that started at this time or later: RFC 3339, or Unix seconds or milliseconds.'
        required: false
        schema:
          type: string
      - name: started_to
        in: query
        description: Only attempts that started before this.
        required: false
        schema:
          type: string
      - name: cursor
        in: query
        description: The `next_cursor` of the page before.
        required: false
        schema:
          type: string
      - name: limit
        in: query
        description: The most items to return. 100 by default.
        required: false
        schema:
          type: integer
          format: int32
          maximum: 1000
          minimum: 1
      responses:
        '200':
          description: A page of attempts.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AttemptLog'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - read
  /v1/jobs/batch:
    post:
      tags:
      - jobs
      summary: Create jobs in a batch
      description: Up to 1,000 jobs and 16 MiB, all or nothing. A 422 lists every bad item.
      operationId: create_batch
      parameters:
      - name: Idempotency-Key
        in: header
        description: |-
          Makes the request safe to repeat for 24 hours: the same request again changes nothing and
          gets the first answer, and a different one gets 409.
        required: false
        schema:
          type: string
          maxLength: 256
          minLength: 1
          pattern: ^[ -~]+$
      - name: traceparent
        in: header
        description: A W3C trace context, which goes out with each delivery. A malformed one is ignored.
        required: false
        schema:
          type: string
      - name: tracestate
        in: header
        description: What tracing systems add to that context. Up to 32 entries and 512 bytes go out with it.
        required: false
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewBatch'
        required: true
      responses:
        '201':
          description: Every job is on disk.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BatchResult'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '408':
          $ref: '#/components/responses/TooSlow'
        '409':
          description: |-
            An item's `version` is stale, and nothing was stored.

            Or: The `Idempotency-Key` was used for a different request.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '410':
          $ref: '#/components/responses/JobErased'
        '413':
          $ref: '#/components/responses/TooLarge'
        '415':
          $ref: '#/components/responses/UnsupportedEncoding'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
  /v1/jobs/cancel:
    post:
      tags:
      - bulk
      summary: Cancel jobs in bulk
      description: Acts on the jobs that the filters find and that have attempts ahead of them.
      operationId: cancel_jobs
      parameters:
      - name: Idempotency-Key
        in: header
        description: |-
          Makes the request safe to repeat for 24 hours: the same request again changes nothing and
          gets the first answer, and a different one gets 409.
        required: false
        schema:
          type: string
          maxLength: 256
          minLength: 1
          pattern: ^[ -~]+$
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/BulkRequest'
        required: true
      responses:
        '200':
          description: How many were cancelled.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BulkResult'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '408':
          $ref: '#/components/responses/TooSlow'
        '409':
          $ref: '#/components/responses/IdempotencyKeyReused'
        '410':
          $ref: '#/components/responses/JobErased'
        '413':
          $ref: '#/components/responses/TooLarge'
        '415':
          $ref: '#/components/responses/UnsupportedEncoding'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
  /v1/jobs/replay:
    post:
      tags:
      - bulk
      summary: Replay jobs in bulk
      description: |-
        Acts on the jobs that the filters find and that can be replayed. `spread` spares a receiver
        that has just recovered.
      operationId: replay_jobs
      parameters:
      - name: Idempotency-Key
        in: header
        description: |-
          Makes the request safe to repeat for 24 hours: the same request again changes nothing and
          gets the first answer, and a different one gets 409.
        required: false
        schema:
          type: string
          maxLength: 256
          minLength: 1
          pattern: ^[ -~]+$
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/BulkRequest'
        required: true
      responses:
        '200':
          description: How many were replayed.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BulkResult'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '408':
          $ref: '#/components/responses/TooSlow'
        '409':
          $ref: '#/components/responses/IdempotencyKeyReused'
        '410':
          $ref: '#/components/responses/JobErased'
        '413':
          $ref: '#/components/responses/TooLarge'
        '415':
          $ref: '#/components/responses/UnsupportedEncoding'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
  /v1/jobs/update:
    post:
      tags:
      - bulk
      summary: Update jobs in bulk
      description: Applies `set` to the waiting and dead jobs that the filters find.
      operationId: update_jobs
      parameters:
      - name: Idempotency-Key
        in: header
        description: |-
          Makes the request safe to repeat for 24 hours: the same request again changes nothing and
          gets the first answer, and a different one gets 409.
        required: false
        schema:
          type: string
          maxLength: 256
          minLength: 1
          pattern: ^[ -~]+$
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/BulkRequest'
            example:
              origin: https://old.example
              set:
                origin: https://new.example
        required: true
      responses:
        '200':
          description: How many were changed.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BulkResult'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '408':
          $ref: '#/components/responses/TooSlow'
        '409':
          $ref: '#/components/responses/IdempotencyKeyReused'
        '410':
          $ref: '#/components/responses/JobErased'
        '413':
          $ref: '#/components/responses/TooLarge'
        '415':
          $ref: '#/components/responses/UnsupportedEncoding'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
  /v1/jobs/purge:
    post:
      tags:
      - bulk
      summary: Purge jobs in bulk
      description: Erases the jobs that the filters find, with their payloads, history and notices.
      operationId: purge_jobs
      parameters:
      - name: Idempotency-Key
        in: header
        description: |-
          Makes the request safe to repeat for 24 hours: the same request again changes nothing and
          gets the first answer, and a different one gets 409.
        required: false
        schema:
          type: string
          maxLength: 256
          minLength: 1
          pattern: ^[ -~]+$
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/BulkRequest'
        required: true
      responses:
        '200':
          description: How many were erased.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BulkResult'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '408':
          $ref: '#/components/responses/TooSlow'
        '409':
          $ref: '#/components/responses/IdempotencyKeyReused'
        '410':
          $ref: '#/components/responses/JobErased'
        '413':
          $ref: '#/components/responses/TooLarge'
        '415':
          $ref: '#/components/responses/UnsupportedEncoding'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
  /v1/expiries/{key}:
    get:
      tags:
      - expiries
      summary: Get an expiry
      operationId: get_expiry
      parameters:
      - name: key
        in: path
        required: true
        schema:
          $ref: '#/components/schemas/Key'
      responses:
        '200':
          description: The key's latest job.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          $ref: '#/components/responses/NotFound'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - read
    put:
      tags:
      - expiries
      summary: Set an expiry
      description: |-
        It needs `run_at` or `delay`. A key has at most one live job, so repeating this call is a
        heartbeat. A job on which an attempt has started is cancelled, and replaced by one with a new id.
      operationId: put_expiry
      parameters:
      - name: key
        in: path
        required: true
        schema:
          $ref: '#/components/schemas/Key'
      - name: Idempotency-Key
        in: header
        description: |-
          Makes the request safe to repeat for 24 hours: the same request again changes nothing and
          gets the first answer, and a different one gets 409.
        required: false
        schema:
          type: string
          maxLength: 256
          minLength: 1
          pattern: ^[ -~]+$
      - name: traceparent
        in: header
        description: A W3C trace context, which goes out with each delivery. A malformed one is ignored.
        required: false
        schema:
          type: string
      - name: tracestate
        in: header
        description: What tracing systems add to that context. Up to 32 entries and 512 bytes go out with it.
        required: false
        schema:
          type: string
      - name: If-Match
        in: header
        description: The `ETag` of an earlier answer. The write gets 412 if the thing has changed or is gone.
        required: false
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the write gets 412 if the thing exists.
        required: false
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewJob'
        required: true
      responses:
        '200':
          description: The job that replaced the key's live one, or that the terms kept.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '201':
          description: The key was free.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '204':
          description: The key has had this `version`, and no job of it is kept.
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          $ref: '#/components/responses/NotFound'
        '408':
          $ref: '#/components/responses/TooSlow'
        '409':
          description: |-
            The `version` is stale.

            Or: The `Idempotency-Key` was used for a different request.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '410':
          $ref: '#/components/responses/JobErased'
        '412':
          $ref: '#/components/responses/PreconditionFailed'
        '413':
          $ref: '#/components/responses/TooLarge'
        '415':
          $ref: '#/components/responses/UnsupportedEncoding'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
    delete:
      tags:
      - expiries
      summary: Cancel an expiry
      operationId: cancel_expiry
      parameters:
      - name: key
        in: path
        required: true
        schema:
          $ref: '#/components/schemas/Key'
      - name: version
        in: query
        description: Remembered even if no job has the key, so that a lower one which comes late is refused.
        required: false
        schema:
          type: integer
          format: int64
      - name: Idempotency-Key
        in: header
        description: |-
          Makes the request safe to repeat for 24 hours: the same request again changes nothing and
          gets the first answer, and a different one gets 409.
        required: false
        schema:
          type: string
          maxLength: 256
          minLength: 1
          pattern: ^[ -~]+$
      - name: If-Match
        in: header
        description: The `ETag` of an earlier answer. The write gets 412 if the thing has changed or is gone.
        required: false
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the write gets 412 if the thing exists.
        required: false
        schema:
          type: string
      responses:
        '200':
          description: 'Cancelled: nothing is in flight and nothing will start.'
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '202':
          description: An attempt is in flight and none will follow. The job ends `delivered` on a 2xx, else `cancelled`.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '204':
          description: No job has the key, and the `version` is remembered.
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          $ref: '#/components/responses/NotFound'
        '409':
          description: |-
            The key's latest job is already delivered or dead, or the `version` is stale.

            Or: The `Idempotency-Key` was used for a different request.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '410':
          $ref: '#/components/responses/JobErased'
        '412':
          $ref: '#/components/responses/PreconditionFailed'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
  /v1/expiries/{key}/extend:
    post:
      tags:
      - expiries
      summary: Extend an expiry
      description: |-
        Moves the job only if that makes it later, as a late bid does to an auction. A `delay`
        counts from now.
      operationId: extend_expiry
      parameters:
      - name: key
        in: path
        required: true
        schema:
          $ref: '#/components/schemas/Key'
      - name: Idempotency-Key
        in: header
        description: |-
          Makes the request safe to repeat for 24 hours: the same request again changes nothing and
          gets the first answer, and a different one gets 409.
        required: false
        schema:
          type: string
          maxLength: 256
          minLength: 1
          pattern: ^[ -~]+$
      - name: If-Match
        in: header
        description: The `ETag` of an earlier answer. The write gets 412 if the thing has changed or is gone.
        required: false
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the write gets 412 if the thing exists.
        required: false
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Extension'
        required: true
      responses:
        '200':
          description: The job, moved or not.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          $ref: '#/components/responses/NotFound'
        '408':
          $ref: '#/components/responses/TooSlow'
        '409':
          description: |-
            An attempt has started, the job is over, `before_due` has come too late, or the `version` is stale.

            Or: The `Idempotency-Key` was used for a different request.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '410':
          $ref: '#/components/responses/JobErased'
        '412':
          $ref: '#/components/responses/PreconditionFailed'
        '413':
          $ref: '#/components/responses/TooLarge'
        '415':
          $ref: '#/components/responses/UnsupportedEncoding'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
  /v1/schedules:
    get:
      tags:
      - schedules
      summary: List schedules
      description: By name, and without their payloads unless they are asked for.
      operationId: list_schedules
      parameters:
      - name: prefix
        in: query
        description: Only those whose names start with this.
        required: false
        schema:
          type: string
      - name: include
        in: query
        description: With `payloads`, a page ends once those are over 4 MiB.
        required: false
        schema:
          type: string
          enum:
          - payloads
      - name: cursor
        in: query
        description: The `next_cursor` of the page before.
        required: false
        schema:
          type: string
      - name: limit
        in: query
        description: The most items to return. 100 by default.
        required: false
        schema:
          type: integer
          format: int32
          maximum: 1000
          minimum: 1
      responses:
        '200':
          description: A page of schedules.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ScheduleList'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - read
  /v1/schedules/batch:
    post:
      tags:
      - schedules
      summary: Create or replace schedules in a batch
      description: Up to 1,000 schedules and 16 MiB, all or nothing. A 422 lists every bad item. It is safe to repeat.
      operationId: put_schedules
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewSchedules'
        required: true
      responses:
        '200':
          description: Every schedule is on disk.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/StoredSchedules'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '408':
          $ref: '#/components/responses/TooSlow'
        '409':
          description: The tenant would have more schedules than it may, and nothing was stored.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '413':
          $ref: '#/components/responses/TooLarge'
        '415':
          $ref: '#/components/responses/UnsupportedEncoding'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
  /v1/schedules/{name}:
    get:
      tags:
      - schedules
      summary: Get a schedule
      operationId: get_schedule
      parameters:
      - name: name
        in: path
        required: true
        schema:
          $ref: '#/components/schemas/Name'
      responses:
        '200':
          description: The schedule, with its payload.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Schedule'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          $ref: '#/components/responses/NotFound'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - read
    put:
      tags:
      - schedules
      summary: Create or replace a schedule
      operationId: put_schedule
      parameters:
      - name: name
        in: path
        required: true
        schema:
          $ref: '#/components/schemas/Name'
      - name: dry_run
        in: query
        description: |-
          Stores nothing. The answer shows what would be stored, or is 204 if that is what is there.
          The flows and destinations that the body names need not exist yet.
        required: false
        schema:
          type: boolean
      - name: If-Match
        in: header
        description: The `ETag` of an earlier answer. The write gets 412 if the thing has changed or is gone.
        required: false
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the write gets 412 if the thing exists.
        required: false
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewSchedule'
        required: true
      responses:
        '200':
          description: The schedule that replaced one of this name.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Schedule'
        '201':
          description: The new schedule.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Schedule'
        '204':
          description: 'In a dry run: nothing would change.'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          $ref: '#/components/responses/NotFound'
        '408':
          $ref: '#/components/responses/TooSlow'
        '409':
          description: The tenant has as many schedules as it may.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '412':
          $ref: '#/components/responses/PreconditionFailed'
        '413':
          $ref: '#/components/responses/TooLarge'
        '415':
          $ref: '#/components/responses/UnsupportedEncoding'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
    delete:
      tags:
      - schedules
      summary: Delete a schedule
      description: The jobs that it has made stay.
      operationId: delete_schedule
      parameters:
      - name: name
        in: path
        required: true
        schema:
          $ref: '#/components/schemas/Name'
      - name: If-Match
        in: header
        description: The `ETag` of an earlier answer. The write gets 412 if the thing has changed or is gone.
        required: false
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the write gets 412 if the thing exists.
        required: false
        schema:
          type: string
      responses:
        '204':
          description: Deleted.
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          $ref: '#/components/responses/NotFound'
        '412':
          $ref: '#/components/responses/PreconditionFailed'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
  /v1/schedules/{name}/pause:
    post:
      tags:
      - schedules
      summary: Pause a schedule
      operationId: pause_schedule
      parameters:
      - name: name
        in: path
        required: true
        schema:
          $ref: '#/components/schemas/Name'
      - name: If-Match
        in: header
        description: The `ETag` of an earlier answer. The write gets 412 if the thing has changed or is gone.
        required: false
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the write gets 412 if the thing exists.
        required: false
        schema:
          type: string
      responses:
        '200':
          description: The schedule, which makes no more jobs.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Schedule'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          $ref: '#/components/responses/NotFound'
        '412':
          $ref: '#/components/responses/PreconditionFailed'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
  /v1/schedules/{name}/resume:
    post:
      tags:
      - schedules
      summary: Resume a schedule
      operationId: resume_schedule
      parameters:
      - name: name
        in: path
        required: true
        schema:
          $ref: '#/components/schemas/Name'
      - name: If-Match
        in: header
        description: The `ETag` of an earlier answer. The write gets 412 if the thing has changed or is gone.
        required: false
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the write gets 412 if the thing exists.
        required: false
        schema:
          type: string
      responses:
        '200':
          description: The schedule, which runs again from now on.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Schedule'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          $ref: '#/components/responses/NotFound'
        '412':
          $ref: '#/components/responses/PreconditionFailed'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
  /v1/schedules/{name}/run:
    post:
      tags:
      - schedules
      summary: Run a schedule now
      description: Makes one job outside the timetable, even while the schedule is paused.
      operationId: run_schedule
      parameters:
      - name: name
        in: path
        required: true
        schema:
          $ref: '#/components/schemas/Name'
      - name: Idempotency-Key
        in: header
        description: |-
          Makes the request safe to repeat for 24 hours: the same request again changes nothing and
          gets the first answer, and a different one gets 409.
        required: false
        schema:
          type: string
          maxLength: 256
          minLength: 1
          pattern: ^[ -~]+$
      responses:
        '201':
          description: The new job, due now.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          $ref: '#/components/responses/NotFound'
        '409':
          description: |-
            Its `overlap` is `skip`, and its last run is unfinished.

            Or: The `Idempotency-Key` was used for a different request.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '410':
          $ref: '#/components/responses/JobErased'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
  /v1/flows:
    get:
      tags:
      - flows
      summary: List flows
      operationId: list_flows
      parameters:
      - name: cursor
        in: query
        description: The `next_cursor` of the page before.
        required: false
        schema:
          type: string
      - name: limit
        in: query
        description: The most items to return. 100 by default.
        required: false
        schema:
          type: integer
          format: int32
          maximum: 1000
          minimum: 1
      responses:
        '200':
          description: A page of flows, by name.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/FlowList'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - read
  /v1/flows/{name}:
    get:
      tags:
      - flows
      summary: Get a flow
      operationId: get_flow
      parameters:
      - name: name
        in: path
        required: true
        schema:
          $ref: '#/components/schemas/Name'
      responses:
        '200':
          description: The flow, with its backlog.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Flow'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          $ref: '#/components/responses/NotFound'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - read
    put:
      tags:
      - flows
      summary: Create or replace a flow
      operationId: put_flow
      parameters:
      - name: name
        in: path
        required: true
        schema:
          $ref: '#/components/schemas/Name'
      - name: dry_run
        in: query
        description: |-
          Stores nothing. The answer shows what would be stored, or is 204 if that is what is there.
          The flows and destinations that the body names need not exist yet.
        required: false
        schema:
          type: boolean
      - name: If-Match
        in: header
        description: The `ETag` of an earlier answer. The write gets 412 if the thing has changed or is gone.
        required: false
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the write gets 412 if the thing exists.
        required: false
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewFlow'
        required: true
      responses:
        '200':
          description: The flow that replaced one of this name.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Flow'
        '201':
          description: The new flow.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Flow'
        '204':
          description: 'In a dry run: nothing would change.'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          $ref: '#/components/responses/NotFound'
        '408':
          $ref: '#/components/responses/TooSlow'
        '409':
          description: Another flow governs the origin, or the tenant has as many flows as it may.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '412':
          $ref: '#/components/responses/PreconditionFailed'
        '413':
          $ref: '#/components/responses/TooLarge'
        '415':
          $ref: '#/components/responses/UnsupportedEncoding'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
    delete:
      tags:
      - flows
      summary: Delete a flow
      operationId: delete_flow
      parameters:
      - name: name
        in: path
        required: true
        schema:
          $ref: '#/components/schemas/Name'
      - name: If-Match
        in: header
        description: The `ETag` of an earlier answer. The write gets 412 if the thing has changed or is gone.
        required: false
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the write gets 412 if the thing exists.
        required: false
        schema:
          type: string
      responses:
        '204':
          description: Deleted.
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          $ref: '#/components/responses/NotFound'
        '409':
          description: Waiting jobs, blocked keys, schedules or destinations still name the flow.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '412':
          $ref: '#/components/responses/PreconditionFailed'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
  /v1/flows/{name}/probe:
    post:
      tags:
      - flows
      summary: Probe now
      description: |-
        An open breaker lets one job through as soon as one is due, without waiting for `probe_every`.
        That uses one of the job's attempts. A closed breaker stays as it is.
      operationId: probe_flow
      parameters:
      - name: name
        in: path
        required: true
        schema:
          $ref: '#/components/schemas/Name'
      - name: Idempotency-Key
        in: header
        description: |-
          Makes the request safe to repeat for 24 hours: the same request again changes nothing and
          gets the first answer, and a different one gets 409.
        required: false
        schema:
          type: string
          maxLength: 256
          minLength: 1
          pattern: ^[ -~]+$
      responses:
        '200':
          description: The flow.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Flow'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          $ref: '#/components/responses/NotFound'
        '409':
          $ref: '#/components/responses/IdempotencyKeyReused'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
  /v1/flows/{name}/blockers:
    get:
      tags:
      - flows
      summary: List the jobs that hold keys back
      description: |-
        In an ordered flow, a key waits for a job that is retrying. With `on_dead: block`, it also waits
        for one that is dead.
      operationId: list_flow_blockers
      parameters:
      - name: name
        in: path
        required: true
        schema:
          $ref: '#/components/schemas/Name'
      - name: state
        in: query
        description: '`dead` by default.'
        required: false
        schema:
          type: string
          description: The state of a job for which the later jobs of its key wait in an ordered flow.
          enum:
          - dead
          - retrying
      - name: cursor
        in: query
        description: The `next_cursor` of the page before.
        required: false
        schema:
          type: string
      - name: limit
        in: query
        description: The most items to return. 100 by default.
        required: false
        schema:
          type: integer
          format: int32
          maximum: 1000
          minimum: 1
      responses:
        '200':
          description: A page of jobs, without their payloads.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BlockerList'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          $ref: '#/components/responses/NotFound'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - read
  /v1/destinations:
    get:
      tags:
      - destinations
      summary: List destinations
      description: By name. A list shows no secret, whatever the key's scope.
      operationId: list_destinations
      parameters:
      - name: cursor
        in: query
        description: The `next_cursor` of the page before.
        required: false
        schema:
          type: string
      - name: limit
        in: query
        description: The most items to return. 100 by default.
        required: false
        schema:
          type: integer
          format: int32
          maximum: 1000
          minimum: 1
      responses:
        '200':
          description: A page of destinations.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DestinationList'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - read
  /v1/destinations/{name}:
    get:
      tags:
      - destinations
      summary: Get a destination
      operationId: get_destination
      parameters:
      - name: name
        in: path
        required: true
        schema:
          $ref: '#/components/schemas/Name'
      responses:
        '200':
          description: The destination.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Destination'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          $ref: '#/components/responses/NotFound'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - read
    put:
      tags:
      - destinations
      summary: Create or replace a destination
      description: |-
        Every attempt that starts after the answer uses it, on every node. `REDACTED` in place of a secret
        keeps the stored one, unless that would then go to another origin. A credential that is left out
        must be named in `drop_credentials`.
      operationId: put_destination
      parameters:
      - name: name
        in: path
        required: true
        schema:
          $ref: '#/components/schemas/Name'
      - name: dry_run
        in: query
        description: |-
          Stores nothing. The answer shows what would be stored, or is 204 if that is what is there.
          The flows and destinations that the body names need not exist yet.
        required: false
        schema:
          type: boolean
      - name: If-Match
        in: header
        description: The `ETag` of an earlier answer. The write gets 412 if the thing has changed or is gone.
        required: false
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the write gets 412 if the thing exists.
        required: false
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewDestination'
        required: true
      responses:
        '200':
          description: The destination that replaced one of this name.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Destination'
        '201':
          description: The new destination.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Destination'
        '204':
          description: 'In a dry run: nothing would change.'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          $ref: '#/components/responses/NotFound'
        '408':
          $ref: '#/components/responses/TooSlow'
        '409':
          description: The tenant has as many destinations as it may.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '412':
          $ref: '#/components/responses/PreconditionFailed'
        '413':
          $ref: '#/components/responses/TooLarge'
        '415':
          $ref: '#/components/responses/UnsupportedEncoding'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
    delete:
      tags:
      - destinations
      summary: Delete a destination
      operationId: delete_destination
      parameters:
      - name: name
        in: path
        required: true
        schema:
          $ref: '#/components/schemas/Name'
      - name: If-Match
        in: header
        description: The `ETag` of an earlier answer. The write gets 412 if the thing has changed or is gone.
        required: false
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the write gets 412 if the thing exists.
        required: false
        schema:
          type: string
      responses:
        '204':
          description: Deleted.
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          $ref: '#/components/responses/NotFound'
        '409':
          description: Waiting jobs, schedules or groups still name it.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '412':
          $ref: '#/components/responses/PreconditionFailed'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
  /v1/destinations/{name}/signing-secret/rotate:
    post:
      tags:
      - destinations
      summary: Rotate a destination's signing secret
      description: During the overlap, the old and the new secret both sign each delivery.
      operationId: rotate_destination_secret
      parameters:
      - name: name
        in: path
        required: true
        schema:
          $ref: '#/components/schemas/Name'
      - name: Idempotency-Key
        in: header
        description: |-
          Makes the request safe to repeat for 24 hours: the same request again changes nothing and
          gets the first answer, and a different one gets 409.
        required: false
        schema:
          type: string
          maxLength: 256
          minLength: 1
          pattern: ^[ -~]+$
      requestBody:
        content:
          application/json:
            schema:
              oneOf:
              - $ref: '#/components/schemas/Rotation'
              - type: 'null'
      responses:
        '200':
          description: The new secret.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SigningSecret'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          $ref: '#/components/responses/NotFound'
        '408':
          $ref: '#/components/responses/TooSlow'
        '409':
          $ref: '#/components/responses/IdempotencyKeyReused'
        '413':
          $ref: '#/components/responses/TooLarge'
        '415':
          $ref: '#/components/responses/UnsupportedEncoding'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - manage
  /v1/destinations/{name}/test:
    post:
      tags:
      - destinations
      summary: Send a test to a destination
      description: |-
        Makes a job with one attempt and the tag `test`. No flow governs it, so it passes a pause or an
        open breaker and holds no key back. It raises no alert and no notice.
      operationId: test_destination
      parameters:
      - name: name
        in: path
        required: true
        schema:
          $ref: '#/components/schemas/Name'
      - name: Idempotency-Key
        in: header
        description: |-
          Makes the request safe to repeat for 24 hours: the same request again changes nothing and
          gets the first answer, and a different one gets 409.
        required: false
        schema:
          type: string
          maxLength: 256
          minLength: 1
          pattern: ^[ -~]+$
      requestBody:
        content:
          application/json:
            schema:
              oneOf:
              - $ref: '#/components/schemas/NewTest'
              - type: 'null'
      responses:
        '201':
          description: The new job, due now.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          $ref: '#/components/responses/NotFound'
        '408':
          $ref: '#/components/responses/TooSlow'
        '409':
          $ref: '#/components/responses/IdempotencyKeyReused'
        '410':
          $ref: '#/components/responses/JobErased'
        '413':
          $ref: '#/components/responses/TooLarge'
        '415':
          $ref: '#/components/responses/UnsupportedEncoding'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
  /v1/destinations/{name}/pull:
    post:
      tags:
      - destinations
      summary: Fetch a destination's due jobs
      description: |-
        It answers as soon as one job is due. Each job is then an attempt that awaits its report. The
        answer ends with the job that takes its payloads past 8 MiB, or past 32 KiB times `max` if that
        is more.
      operationId: pull_destination
      parameters:
      - name: name
        in: path
        required: true
        schema:
          $ref: '#/components/schemas/Name'
      requestBody:
        content:
          application/json:
            schema:
              oneOf:
              - $ref: '#/components/schemas/Pull'
              - type: 'null'
      responses:
        '200':
          description: The jobs, or none once `wait` has passed.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PulledJobs'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          $ref: '#/components/responses/NotFound'
        '408':
          $ref: '#/components/responses/TooSlow'
        '409':
          description: The destination has a URL, or is a group.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '413':
          $ref: '#/components/responses/TooLarge'
        '415':
          $ref: '#/components/responses/UnsupportedEncoding'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          description: |-
            The tenant has 2,000 pulls open on this node.

            Or: The tenant is over its request rate, or its number of pending jobs.
          headers:
            Retry-After:
              schema:
                type: integer
              description: In seconds.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
  /v1/acks/{token}/done:
    post:
      tags:
      - acks
      summary: Report that the work is done
      description: The job is delivered. A body is the response of which `on_success` is told.
      operationId: report_done
      parameters:
      - name: token
        in: path
        required: true
        schema:
          type: string
      requestBody:
        description: The result, of any type.
        content:
          application/json:
            schema: {}
      responses:
        '200':
          description: Heard, now or before.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Ack'
        '400':
          $ref: '#/components/responses/Unreadable'
        '404':
          $ref: '#/components/responses/NotFound'
        '408':
          $ref: '#/components/responses/TooSlow'
        '409':
          description: The attempt has ended in another way.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '413':
          $ref: '#/components/responses/TooLarge'
        '415':
          $ref: '#/components/responses/UnsupportedEncoding'
        '422':
          $ref: '#/components/responses/Invalid'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
  /v1/acks/{token}/fail:
    post:
      tags:
      - acks
      summary: Report that the work has failed
      operationId: report_failure
      parameters:
      - name: token
        in: path
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              oneOf:
              - $ref: '#/components/schemas/Failure'
              - type: 'null'
      responses:
        '200':
          description: Heard, now or before.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Ack'
        '400':
          $ref: '#/components/responses/Unreadable'
        '404':
          $ref: '#/components/responses/NotFound'
        '408':
          $ref: '#/components/responses/TooSlow'
        '409':
          description: The attempt has ended in another way.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '413':
          $ref: '#/components/responses/TooLarge'
        '415':
          $ref: '#/components/responses/UnsupportedEncoding'
        '422':
          $ref: '#/components/responses/Invalid'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
  /v1/acks/{token}/extend:
    post:
      tags:
      - acks
      summary: Report that the work goes on
      description: The deadline is then the attempt's `ack_within` from now.
      operationId: extend_attempt
      parameters:
      - name: token
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: Heard, now or before.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Ack'
        '400':
          $ref: '#/components/responses/Unreadable'
        '404':
          $ref: '#/components/responses/NotFound'
        '409':
          description: The attempt has ended in another way.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
  /v1/acks:
    post:
      tags:
      - acks
      summary: Report on many attempts
      description: |-
        Up to 1,000 reports and 16 MiB. Each counts as if it were made alone, so the request is safe
        to repeat.
      operationId: report_many
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Reports'
        required: true
      responses:
        '200':
          description: What became of each report.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ReportResults'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '408':
          $ref: '#/components/responses/TooSlow'
        '413':
          $ref: '#/components/responses/TooLarge'
        '415':
          $ref: '#/components/responses/UnsupportedEncoding'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
  /v1/alerts:
    get:
      tags:
      - alerts
      summary: Get where alerts go
      operationId: get_alerts
      responses:
        '200':
          description: The setting.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Alerts'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          description: Alerts are off.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - read
    put:
      tags:
      - alerts
      summary: Set where alerts go
      description: |-
        The URL hears once of each failing origin and of its recovery, of dead jobs, of a flow with a
        blocked key, and of a schedule whose runs die.
      operationId: put_alerts
      parameters:
      - name: dry_run
        in: query
        description: |-
          Stores nothing. The answer shows what would be stored, or is 204 if that is what is there.
          The flows and destinations that the body names need not exist yet.
        required: false
        schema:
          type: boolean
      - name: If-Match
        in: header
        description: The `ETag` of an earlier answer. The write gets 412 if the thing has changed or is gone.
        required: false
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the write gets 412 if the thing exists.
        required: false
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewAlerts'
        required: true
      responses:
        '200':
          description: The setting.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Alerts'
        '204':
          description: 'In a dry run: nothing would change.'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '408':
          $ref: '#/components/responses/TooSlow'
        '412':
          $ref: '#/components/responses/PreconditionFailed'
        '413':
          $ref: '#/components/responses/TooLarge'
        '415':
          $ref: '#/components/responses/UnsupportedEncoding'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
    delete:
      tags:
      - alerts
      summary: Turn alerts off
      operationId: delete_alerts
      parameters:
      - name: If-Match
        in: header
        description: The `ETag` of an earlier answer. The write gets 412 if the thing has changed or is gone.
        required: false
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the write gets 412 if the thing exists.
        required: false
        schema:
          type: string
      responses:
        '204':
          description: Alerts are off.
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '412':
          $ref: '#/components/responses/PreconditionFailed'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
  /v1/alerts/test:
    post:
      tags:
      - alerts
      summary: Send a test alert
      description: It has the type `test`, and goes the way of every other alert.
      operationId: test_alerts
      parameters:
      - name: Idempotency-Key
        in: header
        description: |-
          Makes the request safe to repeat for 24 hours: the same request again changes nothing and
          gets the first answer, and a different one gets 409.
        required: false
        schema:
          type: string
          maxLength: 256
          minLength: 1
          pattern: ^[ -~]+$
      responses:
        '201':
          description: The alert, due now.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SentAlert'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          description: Alerts are off.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '409':
          $ref: '#/components/responses/IdempotencyKeyReused'
        '410':
          $ref: '#/components/responses/JobErased'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
  /v1/alerts/sent:
    get:
      tags:
      - alerts
      summary: List the latest alerts
      description: Newest first, with whether each has arrived. They are kept as long as other jobs.
      operationId: list_sent_alerts
      parameters:
      - name: cursor
        in: query
        description: The `next_cursor` of the page before.
        required: false
        schema:
          type: string
      - name: limit
        in: query
        description: The most items to return. 100 by default.
        required: false
        schema:
          type: integer
          format: int32
          maximum: 1000
          minimum: 1
      responses:
        '200':
          description: A page of alerts.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SentAlertList'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - read
  /v1/applied:
    get:
      tags:
      - applied
      summary: List the applied settings
      description: '`duehook apply --prune` may delete those of its file''s set.'
      operationId: list_applied
      parameters:
      - name: cursor
        in: query
        description: The `next_cursor` of the page before.
        required: false
        schema:
          type: string
      - name: limit
        in: query
        description: The most items to return. 100 by default.
        required: false
        schema:
          type: integer
          format: int32
          maximum: 1000
          minimum: 1
      responses:
        '200':
          description: A page of settings.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AppliedList'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - read
    post:
      tags:
      - applied
      summary: Mark settings as applied
      description: A setting keeps its mark until it is deleted. One that does not exist gets none.
      operationId: mark_applied
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewApplied'
        required: true
      responses:
        '204':
          description: Marked.
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '408':
          $ref: '#/components/responses/TooSlow'
        '413':
          $ref: '#/components/responses/TooLarge'
        '415':
          $ref: '#/components/responses/UnsupportedEncoding'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
  /v1/stats:
    get:
      tags:
      - stats
      summary: Get figures
      description: Counts by state, the jobs due ahead, and the outcomes and lateness of the recent past.
      operationId: get_stats
      parameters:
      - name: window
        in: query
        description: 'How far to look ahead and back: a duration from 1 min to 24 h. 1 h by default.'
        required: false
        schema:
          type: string
        example: 6h
      - name: to
        in: query
        description: The name of a destination, for the figures of its own jobs.
        required: false
        schema:
          $ref: '#/components/schemas/Name'
      responses:
        '200':
          description: The figures of the tenant, or of the destination.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Stats'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          description: There is no such destination.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - read
  /v1/stats/dead:
    get:
      tags:
      - stats
      summary: Group dead jobs
      description: Every dead job, counted by origin and cause. There are at most 1,000 groups, the largest first.
      operationId: list_dead_groups
      responses:
        '200':
          description: The groups.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DeadGroupList'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - read
  /v1/me:
    get:
      tags:
      - keys
      summary: Identify the key
      operationId: get_me
      responses:
        '200':
          description: The key's tenant and scope.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Me'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - read
  /v1/api-keys:
    get:
      tags:
      - keys
      summary: List API keys
      operationId: list_api_keys
      parameters:
      - name: cursor
        in: query
        description: The `next_cursor` of the page before.
        required: false
        schema:
          type: string
      - name: limit
        in: query
        description: The most items to return. 100 by default.
        required: false
        schema:
          type: integer
          format: int32
          maximum: 1000
          minimum: 1
      responses:
        '200':
          description: A page of keys.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ApiKeyList'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - manage
    post:
      tags:
      - keys
      summary: Create an API key
      operationId: create_api_key
      parameters:
      - name: Idempotency-Key
        in: header
        description: |-
          Makes the request safe to repeat for 24 hours: the same request again changes nothing and
          gets the first answer, and a different one gets 409.
        required: false
        schema:
          type: string
          maxLength: 256
          minLength: 1
          pattern: ^[ -~]+$
      requestBody:
        content:
          application/json:
            schema:
              oneOf:
              - $ref: '#/components/schemas/NewApiKey'
              - type: 'null'
      responses:
        '201':
          description: The new key.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CreatedApiKey'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '408':
          $ref: '#/components/responses/TooSlow'
        '409':
          description: |-
            The tenant has as many keys as it may.

            Or: The `Idempotency-Key` was used for a different request.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '413':
          $ref: '#/components/responses/TooLarge'
        '415':
          $ref: '#/components/responses/UnsupportedEncoding'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - manage
  /v1/key-names:
    get:
      tags:
      - keys
      summary: List the names of API keys
      description: Any key may read these, to tell whose a job's `created_by` and `changed_by` are.
      operationId: list_key_names
      parameters:
      - name: cursor
        in: query
        description: The `next_cursor` of the page before.
        required: false
        schema:
          type: string
      - name: limit
        in: query
        description: The most items to return. 100 by default.
        required: false
        schema:
          type: integer
          format: int32
          maximum: 1000
          minimum: 1
      responses:
        '200':
          description: A page of names.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/KeyNameList'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - read
  /v1/api-keys/{id}:
    delete:
      tags:
      - keys
      summary: Revoke an API key
      description: It stops working on every node within 5 s.
      operationId: revoke_api_key
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '204':
          description: Revoked.
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          $ref: '#/components/responses/NotFound'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - manage
  /v1/signing-secret:
    get:
      tags:
      - secrets
      summary: Get the signing secret
      operationId: get_signing_secret
      responses:
        '200':
          description: The current secret.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SigningSecret'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - manage
  /v1/signing-secret/rotate:
    post:
      tags:
      - secrets
      summary: Rotate the signing secret
      description: |-
        During the overlap, the old and the new secret both sign each delivery. At most five sign
        at once, so a fifth rotation within the overlap ends the oldest secret early.
      operationId: rotate_signing_secret
      parameters:
      - name: Idempotency-Key
        in: header
        description: |-
          Makes the request safe to repeat for 24 hours: the same request again changes nothing and
          gets the first answer, and a different one gets 409.
        required: false
        schema:
          type: string
          maxLength: 256
          minLength: 1
          pattern: ^[ -~]+$
      requestBody:
        content:
          application/json:
            schema:
              oneOf:
              - $ref: '#/components/schemas/Rotation'
              - type: 'null'
      responses:
        '200':
          description: The new secret.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SigningSecret'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '408':
          $ref: '#/components/responses/TooSlow'
        '409':
          $ref: '#/components/responses/IdempotencyKeyReused'
        '413':
          $ref: '#/components/responses/TooLarge'
        '415':
          $ref: '#/components/responses/UnsupportedEncoding'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - manage
  /v1/tenants/{id}/jwks.json:
    get:
      tags:
      - secrets
      summary: Get a tenant's public keys
      description: They verify the tokens on deliveries of jobs with `jwt`.
      operationId: get_jwks
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: A JSON Web Key Set.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Jwks'
        '400':
          $ref: '#/components/responses/Unreadable'
        '404':
          $ref: '#/components/responses/NotFound'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
  /v1/tenants/{id}/.well-known/openid-configuration:
    get:
      tags:
      - secrets
      summary: Discover a tenant's issuer
      operationId: get_openid_configuration
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: The issuer, and where its keys are.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/OpenIdConfiguration'
        '400':
          $ref: '#/components/responses/Unreadable'
        '404':
          $ref: '#/components/responses/NotFound'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
  /v1/jwt-key/rotate:
    post:
      tags:
      - secrets
      summary: Rotate the JWT key
      description: |-
        The new key signs from now on, or after `publish_for`. During the overlap, the old one stays
        published.
      operationId: rotate_jwt_key
      parameters:
      - name: Idempotency-Key
        in: header
        description: |-
          Makes the request safe to repeat for 24 hours: the same request again changes nothing and
          gets the first answer, and a different one gets 409.
        required: false
        schema:
          type: string
          maxLength: 256
          minLength: 1
          pattern: ^[ -~]+$
      requestBody:
        content:
          application/json:
            schema:
              oneOf:
              - $ref: '#/components/schemas/KeyRotation'
              - type: 'null'
      responses:
        '200':
          description: The keys now published.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Jwks'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '408':
          $ref: '#/components/responses/TooSlow'
        '409':
          $ref: '#/components/responses/IdempotencyKeyReused'
        '413':
          $ref: '#/components/responses/TooLarge'
        '415':
          $ref: '#/components/responses/UnsupportedEncoding'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - manage
  /v1/audit:
    get:
      tags:
      - audit
      summary: List the audit trail
      description: Every filter that is given must hold. A page can be short, or empty, and still have a `next_cursor`.
      operationId: list_audit
      parameters:
      - name: action
        in: query
        description: Such as `flow.put`.
        required: false
        schema:
          $ref: '#/components/schemas/Name'
      - name: key_id
        in: query
        description: The API key that did it.
        required: false
        schema:
          type: string
      - name: tenant_id
        in: query
        description: One tenant's entries. A tenant's key can name only its own.
        required: false
        schema:
          type: string
      - name: from
        in: query
        description: 'Only entries from this time or later: RFC 3339, or Unix seconds or milliseconds.'
        required: false
        schema:
          type: string
      - name: to
        in: query
        description: Only entries from before this.
        required: false
        schema:
          type: string
      - name: cursor
        in: query
        description: The `next_cursor` of the page before.
        required: false
        schema:
          type: string
      - name: limit
        in: query
        description: The most items to return. 100 by default.
        required: false
        schema:
          type: integer
          format: int32
          maximum: 1000
          minimum: 1
      responses:
        '200':
          description: A page of entries, newest first.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AuditList'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - manage
  /v1/admin/audit:
    get:
      tags:
      - admin
      summary: List every tenant's audit trail
      description: It includes the entries of deleted tenants.
      operationId: list_all_audit
      parameters:
      - name: action
        in: query
        description: Such as `flow.put`.
        required: false
        schema:
          $ref: '#/components/schemas/Name'
      - name: key_id
        in: query
        description: The API key that did it.
        required: false
        schema:
          type: string
      - name: tenant_id
        in: query
        description: One tenant's entries. A tenant's key can name only its own.
        required: false
        schema:
          type: string
      - name: from
        in: query
        description: 'Only entries from this time or later: RFC 3339, or Unix seconds or milliseconds.'
        required: false
        schema:
          type: string
      - name: to
        in: query
        description: Only entries from before this.
        required: false
        schema:
          type: string
      - name: cursor
        in: query
        description: The `next_cursor` of the page before.
        required: false
        schema:
          type: string
      - name: limit
        in: query
        description: The most items to return. 100 by default.
        required: false
        schema:
          type: integer
          format: int32
          maximum: 1000
          minimum: 1
      responses:
        '200':
          description: A page of entries, newest first.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AuditList'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '422':
          $ref: '#/components/responses/Invalid'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - admin_token: []
  /v1/admin/tenants:
    get:
      tags:
      - admin
      summary: List tenants
      operationId: list_tenants
      parameters:
      - name: cursor
        in: query
        description: The `next_cursor` of the page before.
        required: false
        schema:
          type: string
      - name: limit
        in: query
        description: The most items to return. 100 by default.
        required: false
        schema:
          type: integer
          format: int32
          maximum: 1000
          minimum: 1
      responses:
        '200':
          description: A page of tenants.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TenantList'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '422':
          $ref: '#/components/responses/Invalid'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - admin_token: []
    post:
      tags:
      - admin
      summary: Create a tenant
      operationId: create_tenant
      parameters:
      - name: Idempotency-Key
        in: header
        description: |-
          Makes the request safe to repeat for 24 hours: the same request again changes nothing and
          gets the first answer, and a different one gets 409.
        required: false
        schema:
          type: string
          maxLength: 256
          minLength: 1
          pattern: ^[ -~]+$
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewTenant'
        required: true
      responses:
        '201':
          description: The tenant, with its first key.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CreatedTenant'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '408':
          $ref: '#/components/responses/TooSlow'
        '409':
          $ref: '#/components/responses/IdempotencyKeyReused'
        '413':
          $ref: '#/components/responses/TooLarge'
        '415':
          $ref: '#/components/responses/UnsupportedEncoding'
        '422':
          $ref: '#/components/responses/Invalid'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - admin_token: []
  /v1/admin/tenants/{id}:
    get:
      tags:
      - admin
      summary: Get a tenant
      operationId: get_tenant
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: The tenant.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Tenant'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '404':
          $ref: '#/components/responses/NotFound'
        '422':
          $ref: '#/components/responses/Invalid'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - admin_token: []
    delete:
      tags:
      - admin
      summary: Delete a tenant
      description: Its keys stop working, and all its data is erased.
      operationId: delete_tenant
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '204':
          description: Deleted.
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '404':
          $ref: '#/components/responses/NotFound'
        '422':
          $ref: '#/components/responses/Invalid'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - admin_token: []
    patch:
      tags:
      - admin
      summary: Change or suspend a tenant
      operationId: update_tenant
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      - name: If-Match
        in: header
        description: The `ETag` of an earlier answer. The write gets 412 if the thing has changed or is gone.
        required: false
        schema:
          type: string
      - name: If-None-Match
        in: header
        description: With `*`, the write gets 412 if the thing exists.
        required: false
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TenantChanges'
        required: true
      responses:
        '200':
          description: The changed tenant.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Tenant'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '404':
          $ref: '#/components/responses/NotFound'
        '408':
          $ref: '#/components/responses/TooSlow'
        '412':
          $ref: '#/components/responses/PreconditionFailed'
        '413':
          $ref: '#/components/responses/TooLarge'
        '415':
          $ref: '#/components/responses/UnsupportedEncoding'
        '422':
          $ref: '#/components/responses/Invalid'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - admin_token: []
  /v1/admin/tenants/{id}/api-keys:
    get:
      tags:
      - admin
      summary: List a tenant's API keys
      operationId: list_tenant_api_keys
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      - name: cursor
        in: query
        description: The `next_cursor` of the page before.
        required: false
        schema:
          type: string
      - name: limit
        in: query
        description: The most items to return. 100 by default.
        required: false
        schema:
          type: integer
          format: int32
          maximum: 1000
          minimum: 1
      responses:
        '200':
          description: A page of keys.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ApiKeyList'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '404':
          $ref: '#/components/responses/NotFound'
        '422':
          $ref: '#/components/responses/Invalid'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - admin_token: []
    post:
      tags:
      - admin
      summary: Create an API key for a tenant
      description: For a tenant that has lost or revoked its own keys.
      operationId: create_tenant_api_key
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      - name: Idempotency-Key
        in: header
        description: |-
          Makes the request safe to repeat for 24 hours: the same request again changes nothing and
          gets the first answer, and a different one gets 409.
        required: false
        schema:
          type: string
          maxLength: 256
          minLength: 1
          pattern: ^[ -~]+$
      requestBody:
        content:
          application/json:
            schema:
              oneOf:
              - $ref: '#/components/schemas/NewApiKey'
              - type: 'null'
      responses:
        '201':
          description: The new key.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CreatedApiKey'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '404':
          $ref: '#/components/responses/NotFound'
        '408':
          $ref: '#/components/responses/TooSlow'
        '409':
          description: |-
            The tenant has as many keys as it may.

            Or: The `Idempotency-Key` was used for a different request.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '413':
          $ref: '#/components/responses/TooLarge'
        '415':
          $ref: '#/components/responses/UnsupportedEncoding'
        '422':
          $ref: '#/components/responses/Invalid'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - admin_token: []
  /v1/admin/tenants/{id}/api-keys/{key_id}:
    delete:
      tags:
      - admin
      summary: Revoke a tenant's API key
      operationId: revoke_tenant_api_key
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      - name: key_id
        in: path
        required: true
        schema:
          type: string
      responses:
        '204':
          description: Revoked.
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '404':
          $ref: '#/components/responses/NotFound'
        '422':
          $ref: '#/components/responses/Invalid'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - admin_token: []
  /v1/admin/usage:
    get:
      tags:
      - admin
      summary: List tenants by load
      description: Each page is sorted afresh, so a tenant whose figures move can stand on two pages.
      operationId: list_usage
      parameters:
      - name: window
        in: query
        description: 'How far back `delivered` and `failed` count: a duration from 1 min to 24 h. 1 h by default.'
        required: false
        schema:
          type: string
        example: 6h
      - name: sort
        in: query
        description: A count sorts the highest first. `pending` by default.
        required: false
        schema:
          type: string
          enum:
          - name
          - pending
          - overdue
          - dead
          - delivered
          - failed
      - name: search
        in: query
        description: Only tenants whose name or id contains this, in any case.
        required: false
        schema:
          type: string
      - name: cursor
        in: query
        description: The `next_cursor` of the page before.
        required: false
        schema:
          type: string
      - name: limit
        in: query
        description: The most items to return. 100 by default.
        required: false
        schema:
          type: integer
          format: int32
          maximum: 1000
          minimum: 1
      responses:
        '200':
          description: A page of tenants, with their figures.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UsageList'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '422':
          $ref: '#/components/responses/Invalid'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - admin_token: []
  /v1/usage:
    get:
      tags:
      - stats
      summary: Get quotas and their use
      operationId: get_usage
      responses:
        '200':
          description: The key's tenant, and what it uses.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/QuotaUsage'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - read
  /v1/admin/tenants/{id}/usage:
    get:
      tags:
      - admin
      summary: Get a tenant's quotas and their use
      operationId: get_tenant_usage
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: The tenant, and what it uses.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/QuotaUsage'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '404':
          $ref: '#/components/responses/NotFound'
        '422':
          $ref: '#/components/responses/Invalid'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - admin_token: []
  /v1/admin/nodes:
    get:
      tags:
      - admin
      summary: List nodes
      description: A node that has stopped cleanly is left out at once, and one that has gone silent after 10 minutes.
      operationId: list_nodes
      responses:
        '200':
          description: The nodes, by name.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NodeList'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '422':
          $ref: '#/components/responses/Invalid'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - admin_token: []
  /v1/dev/clock:
    get:
      tags:
      - dev
      summary: Read the clock
      description: Only `duehook dev` serves this.
      operationId: read_clock
      responses:
        '200':
          description: The node's time.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Clock'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          description: The node is not one of `duehook dev`.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - read
    post:
      tags:
      - dev
      summary: Move the clock on
      description: |-
        Only `duehook dev` serves this. It answers once every job, retry and schedule run in that span has
        had its turn, in order. Signatures keep the real time.
      operationId: advance_clock
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ClockChange'
        required: true
      responses:
        '200':
          description: The node's new time.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Clock'
        '400':
          $ref: '#/components/responses/Unreadable'
        '401':
          $ref: '#/components/responses/Unauthorized'
        '403':
          $ref: '#/components/responses/Forbidden'
        '404':
          description: The node is not one of `duehook dev`.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '408':
          $ref: '#/components/responses/TooSlow'
        '413':
          $ref: '#/components/responses/TooLarge'
        '415':
          $ref: '#/components/responses/UnsupportedEncoding'
        '422':
          $ref: '#/components/responses/Invalid'
        '429':
          $ref: '#/components/responses/TooMany'
        '500':
          $ref: '#/components/responses/Internal'
        '503':
          $ref: '#/components/responses/Unavailable'
      security:
      - api_key:
        - write
  /healthz:
    get:
      tags:
      - node
      summary: Check that the process answers
      operationId: get_liveness
      responses:
        '200':
          description: The process is up.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Liveness'
  /readyz:
    get:
      tags:
      - node
      summary: Check that the node can take jobs
      description: 'Only the store is needed for that: jobs are accepted and delivered without the broker and Redis.'
      operationId: get_readiness
      responses:
        '200':
          description: The node is ready.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Readiness'
        '503':
          description: The node cannot reach the store.
          headers:
            Retry-After:
              schema:
                type: integer
              description: In seconds.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /metrics:
    get:
      tags:
      - node
      summary: Get Prometheus metrics
      operationId: get_metrics
      responses:
        '200':
          description: The node's metrics, as OpenMetrics text.
        '401':
          $ref: '#/components/responses/Unauthorized'
        '422':
          $ref: '#/components/responses/Invalid'
      security:
      - admin_token: []
  /openapi.yaml:
    get:
      tags:
      - node
      summary: Get this document
      operationId: get_openapi
      responses:
        '200':
          description: The API as OpenAPI 3.1, in YAML.
webhooks:
  delivery:
    post:
      tags:
      - webhooks
      summary: A job's delivery
      description: |-
        Sent to the job's `url` with its `method`, `headers` and payload, and signed as Standard Webhooks
        describes. The signature covers only the id, the timestamp and the body, so put what you act on
        in the body. With `jwt`, `Authorization` holds a token that the tenant's JWKS verifies.
      operationId: receive_delivery
      parameters:
      - name: webhook-id
        in: header
        description: The job's id. It is the same on every attempt, so use it to drop duplicates.
        required: true
        schema:
          type: string
        example: job_0djb4n8r00007
      - name: webhook-timestamp
        in: header
        description: When this attempt was signed, in Unix seconds.
        required: true
        schema:
          type: integer
          format: int64
      - name: webhook-signature
        in: header
        description: |-
          `v1,` and the base64 HMAC-SHA256 of `{id}.{timestamp}.{body}`. During the overlap of a
          rotation there are several, with spaces between them.
        required: true
        schema:
          type: string
      - name: duehook-attempt
        in: header
        description: Counts from 1.
        required: true
        schema:
          type: integer
          format: int32
          minimum: 0
      - name: duehook-run-at
        in: header
        required: true
        schema:
          $ref: '#/components/schemas/Timestamp'
      - name: duehook-key
        in: header
        description: The job's key, percent-encoded, if it has one.
        required: false
        schema:
          type: string
      - name: duehook-ack-url
        in: header
        description: 'For a job with `ack_within`: where to report after a 202. Append `/done`, `/fail` or `/extend`.'
        required: false
        schema:
          type: string
      - name: traceparent
        in: header
        description: The trace context of the request that created the job, if it had one.
        required: false
        schema:
          type: string
      - name: tracestate
        in: header
        description: The `tracestate` that came with that context.
        required: false
        schema:
          type: string
      requestBody:
        description: The job's payload, byte for byte.
        content:
          '*/*': {}
          application/json:
            schema: {}
        required: true
      responses:
        2XX:
          description: The job is delivered, unless it has `ack_within` and this is 202.
        '410':
          description: The job is dead at once, as `gone`.
        default:
          description: The attempt is retried, and `Retry-After` lengthens the wait. With `duehook-snooze` it uses no attempt. Redirects are not followed.
  job.dead:
    post:
      tags:
      - webhooks
      summary: A job has died
      description: Sent to the job's `on_failure` URL. The notice is a job itself, signed and retried like any other.
      operationId: receive_dead_notice
      parameters:
      - name: webhook-id
        in: header
        description: The job's id. It is the same on every attempt, so use it to drop duplicates.
        required: true
        schema:
          type: string
        example: job_0djb4n8r00007
      - name: webhook-timestamp
        in: header
        description: When this attempt was signed, in Unix seconds.
        required: true
        schema:
          type: integer
          format: int64
      - name: webhook-signature
        in: header
        description: |-
          `v1,` and the base64 HMAC-SHA256 of `{id}.{timestamp}.{body}`. During the overlap of a
          rotation there are several, with spaces between them.
        required: true
        schema:
          type: string
      - name: duehook-attempt
        in: header
        description: Counts from 1.
        required: true
        schema:
          type: integer
          format: int32
          minimum: 0
      - name: duehook-run-at
        in: header
        required: true
        schema:
          $ref: '#/components/schemas/Timestamp'
      - name: duehook-key
        in: header
        description: The job's key, percent-encoded, if it has one.
        required: false
        schema:
          type: string
      - name: duehook-ack-url
        in: header
        description: 'For a job with `ack_within`: where to report after a 202. Append `/done`, `/fail` or `/extend`.'
        required: false
        schema:
          type: string
      - name: traceparent
        in: header
        description: The trace context of the request that created the job, if it had one.
        required: false
        schema:
          type: string
      - name: tracestate
        in: header
        description: The `tracestate` that came with that context.
        required: false
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DeadNotice'
        required: true
      responses:
        2XX:
          description: The notice is delivered.
  job.delivered:
    post:
      tags:
      - webhooks
      summary: A job has been delivered
      description: Sent to the job's `on_success` URL. The notice is a job itself, signed and retried like any other.
      operationId: receive_delivered_notice
      parameters:
      - name: webhook-id
        in: header
        description: The job's id. It is the same on every attempt, so use it to drop duplicates.
        required: true
        schema:
          type: string
        example: job_0djb4n8r00007
      - name: webhook-timestamp
        in: header
        description: When this attempt was signed, in Unix seconds.
        required: true
        schema:
          type: integer
          format: int64
      - name: webhook-signature
        in: header
        description: |-
          `v1,` and the base64 HMAC-SHA256 of `{id}.{timestamp}.{body}`. During the overlap of a
          rotation there are several, with spaces between them.
        required: true
        schema:
          type: string
      - name: duehook-attempt
        in: header
        description: Counts from 1.
        required: true
        schema:
          type: integer
          format: int32
          minimum: 0
      - name: duehook-run-at
        in: header
        required: true
        schema:
          $ref: '#/components/schemas/Timestamp'
      - name: duehook-key
        in: header
        description: The job's key, percent-encoded, if it has one.
        required: false
        schema:
          type: string
      - name: duehook-ack-url
        in: header
        description: 'For a job with `ack_within`: where to report after a 202. Append `/done`, `/fail` or `/extend`.'
        required: false
        schema:
          type: string
      - name: traceparent
        in: header
        description: The trace context of the request that created the job, if it had one.
        required: false
        schema:
          type: string
      - name: tracestate
        in: header
        description: The `tracestate` that came with that context.
        required: false
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DeliveredNotice'
        required: true
      responses:
        2XX:
          description: The notice is delivered.
  alert:
    post:
      tags:
      - webhooks
      summary: Something is in trouble
      description: Sent to the URL of `PUT /v1/alerts`. The alert is a job itself, signed and retried like any other.
      operationId: receive_alert
      parameters:
      - name: webhook-id
        in: header
        description: The job's id. It is the same on every attempt, so use it to drop duplicates.
        required: true
        schema:
          type: string
        example: job_0djb4n8r00007
      - name: webhook-timestamp
        in: header
        description: When this attempt was signed, in Unix seconds.
        required: true
        schema:
          type: integer
          format: int64
      - name: webhook-signature
        in: header
        description: |-
          `v1,` and the base64 HMAC-SHA256 of `{id}.{timestamp}.{body}`. During the overlap of a
          rotation there are several, with spaces between them.
        required: true
        schema:
          type: string
      - name: duehook-attempt
        in: header
        description: Counts from 1.
        required: true
        schema:
          type: integer
          format: int32
          minimum: 0
      - name: duehook-run-at
        in: header
        required: true
        schema:
          $ref: '#/components/schemas/Timestamp'
      - name: duehook-key
        in: header
        description: The job's key, percent-encoded, if it has one.
        required: false
        schema:
          type: string
      - name: duehook-ack-url
        in: header
        description: 'For a job with `ack_within`: where to report after a 202. Append `/done`, `/fail` or `/extend`.'
        required: false
        schema:
          type: string
      - name: traceparent
        in: header
        description: The trace context of the request that created the job, if it had one.
        required: false
        schema:
          type: string
      - name: tracestate
        in: header
        description: The `tracestate` that came with that context.
        required: false
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Alert'
        required: true
      responses:
        2XX:
          description: The alert is delivered.
components:
  schemas:
    Acceptance:
      type: string
      enum:
      - created
      - replaced
      - skipped
    Ack:
      type: object
      required:
      - job_id
      - cancelled
      - deadline
      properties:
        job_id:
          type: string
          examples:
          - job_0djb4n8r00007
        cancelled:
          type: boolean
          description: The job has been cancelled, so the receiver may stop its work.
        deadline:
          oneOf:
          - $ref: '#/components/schemas/Timestamp'
            description: By when the next report must come. Null once the attempt is over.
          - type: 'null'
    Alert:
      type: object
      description: Word of trouble, or of its end.
      required:
      - type
      - timestamp
      - data
      properties:
        type:
          type: string
          description: '`origin.failing`, `origin.recovered`, `jobs.dead`, `flow.blocked`, `schedule.failing` or `test`.'
          examples:
          - origin.failing
        timestamp:
          $ref: '#/components/schemas/Timestamp'
        data:
          type: object
          description: Names the `origin`, the `flow` or the `schedule`.
        text:
          type: string
          description: 'Only in the `slack` format: the same in words.'
    AlertContent:
      type: object
      description: What an alert says. It is empty if its job cannot be read.
      required:
      - type
      - data
      properties:
        type:
          type: string
          examples:
          - jobs.dead
        data: {}
    AlertFormat:
      type: string
      description: '`slack` adds the `text` that Slack''s incoming webhooks show.'
      enum:
      - json
      - slack
    Alerts:
      type: object
      required:
      - url
      - format
      properties:
        url:
          type: string
          description: Userinfo reads back as `REDACTED`, and so does the path in the `slack` format.
        format:
          $ref: '#/components/schemas/AlertFormat'
    ApiKey:
      type: object
      description: What is known of an API key after it was shown.
      required:
      - id
      - name
      - scope
      - hint
      - created_at
      - expires_at
      - last_used_at
      properties:
        id:
          type: string
          examples:
          - key_0djb4n8r00007
        name:
          type:
          - string
          - 'null'
        scope:
          $ref: '#/components/schemas/Scope'
        hint:
          type: string
          description: The key's last four characters.
        created_at:
          $ref: '#/components/schemas/Timestamp'
        expires_at:
          oneOf:
          - $ref: '#/components/schemas/Timestamp'
          - type: 'null'
        last_used_at:
          oneOf:
          - $ref: '#/components/schemas/Timestamp'
            description: It may be a minute behind.
          - type: 'null'
    ApiKeyList:
      type: object
      required:
      - items
      - next_cursor
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/ApiKey'
        next_cursor:
          type:
          - string
          - 'null'
    AppliedList:
      type: object
      required:
      - items
      - next_cursor
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/AppliedSetting'
        next_cursor:
          type:
          - string
          - 'null'
    AppliedSetting:
      type: object
      description: A setting, and the set to which it belongs.
      required:
      - kind
      - name
      - set
      properties:
        kind:
          $ref: '#/components/schemas/SettingKind'
        name:
          type: string
          description: Empty for the alerts.
        set:
          type: string
    Attempt:
      type: object
      description: One try at a delivery. It has a `status` or an `error`, and both if a 202 came to nothing.
      required:
      - number
      - started_at
      - lateness_ms
      - duration_ms
      - status
      - error
      - response
      properties:
        number:
          type: integer
          format: int32
          description: As sent in `duehook-attempt`. The attempt after an interrupted one has the same number.
          minimum: 0
        started_at:
          $ref: '#/components/schemas/Timestamp'
        lateness_ms:
          type: integer
          format: int64
          description: How long after it was due the attempt started.
        duration_ms:
          type: integer
          format: int64
        status:
          type:
          - integer
          - 'null'
          format: int32
          minimum: 0
        error:
          type:
          - string
          - 'null'
          description: Why no status came. `interrupted` means that the worker went away.
        response:
          type: string
          description: The first 1 KiB of the response's body, with U+FFFD for what is not UTF-8.
    AttemptList:
      type: object
      required:
      - items
      - next_cursor
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Attempt'
        next_cursor:
          type:
          - string
          - 'null'
    AttemptLog:
      type: object
      required:
      - items
      - next_cursor
      - follow_from
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/LoggedAttempt'
        next_cursor:
          type:
          - string
          - 'null'
        follow_from:
          $ref: '#/components/schemas/Timestamp'
          description: |-
            An attempt is listed once it has ended. To miss none, ask again with this as `started_from`,
            and leave out those that you have seen. It waits 5 minutes for a receiver's report.
    AttemptOutcome:
      type: string
      description: |-
        How an attempt ended. Only `delivered` and `failed` use up one of a job's attempts. `awaiting`
        means that the receiver has the job and has not reported yet.
      enum:
      - delivered
      - failed
      - awaiting
      - snoozed
      - interrupted
    AuditEntry:
      type: object
      description: One change of a setting, or one bulk call. It holds no secret.
      required:
      - at
      - tenant_id
      - tenant_name
      - action
      - target
      - changes
      - key_id
      - key_name
      - address
      - request_id
      properties:
        at:
          $ref: '#/components/schemas/Timestamp'
        tenant_id:
          type: string
          examples:
          - ten_0djb4n8r00007
        tenant_name:
          type:
          - string
          - 'null'
          description: As it was at the time.
        action:
          type: string
          examples:
          - flow.put
        target:
          type: string
          description: The name or id of what was changed, or a bulk call's filter and count.
          examples:
          - mailer
        changes:
          type: array
          items:
            $ref: '#/components/schemas/FieldChange'
          description: Up to 100 fields of the setting. Secrets are `REDACTED`, and long values are cut.
        key_id:
          type:
          - string
          - 'null'
          description: Null if the operator did it.
        key_name:
          type:
          - string
          - 'null'
          description: It stays when the key is revoked.
        address:
          type:
          - string
          - 'null'
          description: Where the connection came from, which behind a proxy is the proxy.
        request_id:
          type:
          - string
          - 'null'
          description: The request's `x-request-id`.
    AuditList:
      type: object
      required:
      - items
      - next_cursor
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/AuditEntry'
        next_cursor:
          type:
          - string
          - 'null'
    AwsSigV4:
      type: object
      required:
      - region
      - service
      - access_key_id
      - secret_access_key
      - session_token
      properties:
        region:
          type: string
        service:
          type: string
        access_key_id:
          type: string
        secret_access_key:
          type: string
          examples:
          - REDACTED
        session_token:
          type:
          - string
          - 'null'
          examples:
          - REDACTED
    BatchItem:
      type: object
      description: What became of one item. `skipped` means that `if_new`, `if_later` or `version` left its key as it was.
      required:
      - id
      - run_at
      - result
      properties:
        id:
          type: string
          examples:
          - job_0djb4n8r00007
        run_at:
          $ref: '#/components/schemas/Timestamp'
        result:
          $ref: '#/components/schemas/Acceptance'
    BatchResult:
      type: object
      required:
      - jobs
      properties:
        jobs:
          type: array
          items:
            $ref: '#/components/schemas/BatchItem'
          description: In the order of the request.
        warnings:
          type: array
          items:
            type: string
          description: Where an item may not mean what was intended.
    BlockerList:
      type: object
      required:
      - items
      - next_cursor
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Job'
        next_cursor:
          type:
          - string
          - 'null'
    Breaker:
      type: object
      required:
      - failures
      - probe_every
      properties:
        failures:
          type: integer
          format: int32
          minimum: 0
        probe_every:
          type: string
          examples:
          - 30s
    BreakerState:
      type: object
      required:
      - open
      - failures
      - probe_at
      properties:
        open:
          type: boolean
          description: While it is open, the flow holds its jobs.
        failures:
          type: integer
          format: int32
          description: Failed attempts in a row.
          minimum: 0
        probe_at:
          oneOf:
          - $ref: '#/components/schemas/Timestamp'
            description: When an open breaker lets the next job through.
          - type: 'null'
    BulkChanges:
      type: object
      description: What a bulk update changes. Whatever is left out stays as it is.
      properties:
        origin:
          oneOf:
          - $ref: '#/components/schemas/Origin'
            description: Each URL keeps its userinfo, path and query.
          - type: 'null'
        headers:
          oneOf:
          - $ref: '#/components/schemas/Headers'
            description: Each replaces the header of its name, and null removes it. Other headers stay.
          - type: 'null'
        flow:
          type:
          - string
          - 'null'
          description: A flow's name, or `""` to take the jobs out of their flow.
          maxLength: 128
      additionalProperties: false
    BulkRequest:
      type: object
      description: Which jobs a bulk call means. Every filter that is given must hold.
      properties:
        ids:
          type:
          - array
          - 'null'
          items:
            type: string
          description: An empty list touches nothing.
          maxItems: 1000
        state:
          oneOf:
          - $ref: '#/components/schemas/State'
          - type: 'null'
        tag:
          oneOf:
          - $ref: '#/components/schemas/Name'
          - type: 'null'
        key:
          oneOf:
          - $ref: '#/components/schemas/Key'
          - type: 'null'
        origin:
          oneOf:
          - $ref: '#/components/schemas/Origin'
          - type: 'null'
        flow:
          oneOf:
          - $ref: '#/components/schemas/Name'
          - type: 'null'
        flow_key:
          oneOf:
          - $ref: '#/components/schemas/Key'
          - type: 'null'
        to:
          oneOf:
          - $ref: '#/components/schemas/Name'
            description: The name of a destination.
          - type: 'null'
        parent:
          type:
          - string
          - 'null'
          description: The job of which they are copies, notices or resends.
        dead_reason:
          oneOf:
          - $ref: '#/components/schemas/DeadReason'
          - type: 'null'
        last_status:
          type:
          - integer
          - 'null'
          format: int32
          minimum: 0
        last_error:
          type:
          - string
          - 'null'
          description: The whole text, as a group of dead jobs has it.
          maxLength: 2048
        no_status:
          type:
          - boolean
          - 'null'
          description: If true, only jobs whose `last_status` is null. A null `last_status` here would mean any.
        no_error:
          type:
          - boolean
          - 'null'
          description: If true, only jobs whose `last_error` is null.
        schedule:
          oneOf:
          - $ref: '#/components/schemas/Name'
            description: The name of the schedule that made the jobs.
          - type: 'null'
        run_at_from:
          oneOf:
          - $ref: '#/components/schemas/When'
            description: Only jobs whose `run_at` is this or later.
          - type: 'null'
        run_at_to:
          oneOf:
          - $ref: '#/components/schemas/When'
            description: Only jobs whose `run_at` is before this.
          - type: 'null'
        finished_from:
          oneOf:
          - $ref: '#/components/schemas/When'
            description: Only jobs that finished at this time or later.
          - type: 'null'
        finished_to:
          oneOf:
          - $ref: '#/components/schemas/When'
            description: Only jobs that finished before this.
          - type: 'null'
        all:
          type:
          - boolean
          - 'null'
          description: Needed if no filter is given, and to cancel or purge unfinished jobs by `state` alone.
        dry_run:
          type:
          - boolean
          - 'null'
          description: Only counts, up to 100,000.
        as_of:
          oneOf:
          - $ref: '#/components/schemas/When'
            description: From the answer of a dry run. Jobs that have come to match since then are left alone.
          - type: 'null'
        cursor:
          type:
          - string
          - 'null'
          description: The `next_cursor` of the call before, which saves reading the same jobs again.
        spread:
          oneOf:
          - $ref: '#/components/schemas/Span'
            description: 'For a replay only: the jobs fall due evenly over this long, oldest first.'
          - type: 'null'
        set:
          oneOf:
          - $ref: '#/components/schemas/BulkChanges'
            description: For an update only, which needs it.
          - type: 'null'
        keep_credentials:
          type:
          - boolean
          - 'null'
          description: 'For an update only: lets credentials go to the new `origin`. It needs the `manage` scope.'
      additionalProperties: false
      examples:
      - dry_run: true
        origin: https://shop.example
        state: dead
    BulkResult:
      type: object
      description: A call acts on at most 1,000 jobs.
      required:
      - count
      - more
      - next_cursor
      properties:
        count:
          type: integer
          format: int64
          description: How many jobs it acted on, or would act on.
          minimum: 0
        more:
          type: boolean
          description: Call again while this is true.
        next_cursor:
          type:
          - string
          - 'null'
        as_of:
          $ref: '#/components/schemas/Timestamp'
          description: 'Only for a dry run: when it counted. Send it with the call that acts.'
        skipped:
          type: array
          items:
            $ref: '#/components/schemas/SkippedJob'
          description: Up to 1,000 jobs that an update or a replay could not change. Left out if there are none.
    CatchUp:
      type: string
      description: 'Which of the runs that fell in downtime are still made: the latest, the last 100, or none.'
      enum:
      - latest
      - all
      - none
    ClientAuth:
      type: string
      description: 'Where the client''s id and secret go: in a Basic header, or in the form.'
      enum:
      - basic
      - post
    ClientCertificate:
      type: object
      description: For mutual TLS. Both are PEM, and the key reads back as `REDACTED`.
      required:
      - certificate
      - key
      properties:
        certificate:
          type: string
        key:
          type: string
      additionalProperties: false
    Clock:
      type: object
      required:
      - now
      properties:
        now:
          $ref: '#/components/schemas/Timestamp'
    ClockChange:
      type: object
      required:
      - advance
      properties:
        advance:
          $ref: '#/components/schemas/Span'
          description: Up to ten years. With 0, the call only waits for what is due.
      additionalProperties: false
      examples:
      - advance: 30m
    CreatedApiKey:
      allOf:
      - $ref: '#/components/schemas/ApiKey'
      - type: object
        required:
        - api_key
        properties:
          api_key:
            type: string
            description: Shown only this once.
    CreatedTenant:
      allOf:
      - $ref: '#/components/schemas/Tenant'
      - type: object
        required:
        - api_key
        - signing_secret
        properties:
          api_key:
            type: string
            description: Has the `manage` scope, and is shown only this once.
          signing_secret:
            type: string
    DeadGroup:
      type: object
      description: Dead jobs that share an origin and a cause.
      required:
      - origin
      - dead_reason
      - last_status
      - last_error
      - count
      - ids
      properties:
        origin:
          type: string
          examples:
          - https://shop.example
        dead_reason:
          oneOf:
          - $ref: '#/components/schemas/DeadReason'
          - type: 'null'
        last_status:
          type:
          - integer
          - 'null'
          format: int32
          minimum: 0
        last_error:
          type:
          - string
          - 'null'
        count:
          type: integer
          format: int64
          minimum: 0
        ids:
          type: array
          items:
            type: string
          description: |-
            Its newest job, and those among the tenant's newest 1,000 dead ones. To act on all, give the
            fields above to a bulk call.
    DeadGroupList:
      type: object
      required:
      - items
      - next_cursor
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/DeadGroup'
        next_cursor:
          type:
          - string
          - 'null'
          description: Always null, since every group fits on one page.
    DeadNotice:
      type: object
      description: Word that a job has died.
      required:
      - type
      - timestamp
      - data
      properties:
        type:
          type: string
          examples:
          - job.dead
        timestamp:
          $ref: '#/components/schemas/Timestamp'
        data:
          $ref: '#/components/schemas/Job'
    DeadReason:
      type: string
      enum:
      - attempts_exhausted
      - gone
      - too_late
      - address_blocked
    DeliveredNotice:
      type: object
      description: Word that a job has been delivered.
      required:
      - type
      - timestamp
      - data
      - response
      properties:
        type:
          type: string
          examples:
          - job.delivered
        timestamp:
          $ref: '#/components/schemas/Timestamp'
        data:
          $ref: '#/components/schemas/Job'
        response:
          $ref: '#/components/schemas/ReceiverResponse'
    Destination:
      type: object
      description: A named receiver, or a group of them. Credentials read back as `REDACTED`.
      required:
      - name
      - url
      - pull
      - headers
      - timeout
      - retry
      - flow
      - jwt
      - jwt_audience
      - on_success
      - on_failure
      - oauth2
      - aws_sigv4
      - google_id_token
      - client_certificate
      - ca
      - signing_secret
      - members
      properties:
        name:
          type: string
          examples:
          - shop
        url:
          type:
          - string
          - 'null'
          description: Null for a group, and if its jobs are pulled.
          examples:
          - https://shop.example/hooks
        pull:
          type: boolean
        headers:
          type: object
          additionalProperties:
            type: string
          propertyNames:
            type: string
        timeout:
          type:
          - string
          - 'null'
        retry:
          oneOf:
          - $ref: '#/components/schemas/RetryDefaults'
          - type: 'null'
        flow:
          type:
          - string
          - 'null'
        jwt:
          type: boolean
        jwt_audience:
          type:
          - string
          - 'null'
        on_success:
          type:
          - string
          - 'null'
        on_failure:
          type:
          - string
          - 'null'
        oauth2:
          oneOf:
          - $ref: '#/components/schemas/OAuth2'
          - type: 'null'
        aws_sigv4:
          oneOf:
          - $ref: '#/components/schemas/AwsSigV4'
          - type: 'null'
        google_id_token:
          oneOf:
          - $ref: '#/components/schemas/GoogleIdToken'
          - type: 'null'
        client_certificate:
          oneOf:
          - $ref: '#/components/schemas/ClientCertificate'
          - type: 'null'
        ca:
          type:
          - string
          - 'null'
        signing_secret:
          type:
          - string
          - 'null'
          description: Its own secret. Only a key with the `manage` scope gets the value, and never in a list.
        members:
          type:
          - array
          - 'null'
          items:
            type: string
          description: Null unless it is a group.
        damaged:
          type: boolean
          description: What is stored cannot be read, so its jobs wait. Left out if false.
    DestinationList:
      type: object
      required:
      - items
      - next_cursor
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Destination'
        next_cursor:
          type:
          - string
          - 'null'
    DueInterval:
      type: object
      required:
      - start
      - count
      properties:
        start:
          $ref: '#/components/schemas/Timestamp'
        count:
          type: integer
          format: int64
          minimum: 0
    Extension:
      type: object
      description: 'The earliest time at which the job may run: `run_at`, or `delay` from now.'
      properties:
        run_at:
          oneOf:
          - $ref: '#/components/schemas/When'
          - type: 'null'
        timezone:
          type:
          - string
          - 'null'
          description: The IANA zone of a `run_at` that has no offset.
          examples:
          - Europe/Paris
        delay:
          oneOf:
          - $ref: '#/components/schemas/Span'
            description: Counts from now, not from the job's `run_at`.
          - type: 'null'
        before_due:
          type:
          - boolean
          - 'null'
          description: Refuse once the job's `run_at` has passed, even if its webhook has not started.
        version:
          oneOf:
          - $ref: '#/components/schemas/Version'
          - type: 'null'
      additionalProperties: false
      examples:
      - delay: 1h
    Failure:
      type: object
      properties:
        error:
          type:
          - string
          - 'null'
          description: Becomes the attempt's `error`, cut to 500 bytes.
        retry:
          type:
          - boolean
          - 'null'
          description: With false, the job dies at once, as `gone`.
      additionalProperties: false
      examples:
      - error: the export ran out of disk
    FieldChange:
      type: object
      description: One field of a setting. A value is null where the field, or the whole setting, is absent.
      required:
      - field
      - from
      - to
      properties:
        field:
          type: string
          examples:
          - retry.max_attempts
        from: {}
        to: {}
    FieldError:
      type: object
      description: A field that was refused.
      required:
      - pointer
      - detail
      properties:
        pointer:
          type: string
          description: A JSON Pointer into the body, or else `/` and the name of a parameter.
          examples:
          - /jobs/3/url
        detail:
          type: string
    Flow:
      type: object
      description: Paces its jobs, which start in due order. Waiting uses no attempt.
      required:
      - name
      - origin
      - rate_per_second
      - burst
      - concurrency
      - per_key
      - ordered
      - on_dead
      - breaker
      - paused
      - backlog
      - in_flight
      - blocked_by
      - breaker_state
      properties:
        name:
          type: string
          examples:
          - mailer
        origin:
          type:
          - string
          - 'null'
          examples:
          - https://shop.example
        rate_per_second:
          type:
          - number
          - 'null'
          format: double
        burst:
          type:
          - integer
          - 'null'
          format: int32
          minimum: 0
        concurrency:
          type:
          - integer
          - 'null'
          format: int32
          minimum: 0
        per_key:
          oneOf:
          - $ref: '#/components/schemas/KeyLimits'
          - type: 'null'
        ordered:
          type: boolean
        on_dead:
          $ref: '#/components/schemas/OnDead'
        breaker:
          oneOf:
          - $ref: '#/components/schemas/Breaker'
          - type: 'null'
        paused:
          type: boolean
        backlog:
          type: integer
          format: int64
          description: Jobs that are due and have not started, counted up to 1,000,000.
          minimum: 0
        in_flight:
          type: integer
          format: int64
          description: With the jobs whose receiver has yet to report.
          minimum: 0
        blocked_by:
          type: array
          items:
            type: string
          description: The oldest 100 of the dead jobs that block a key. Replay or purge one to free its key.
        breaker_state:
          oneOf:
          - $ref: '#/components/schemas/BreakerState'
          - type: 'null'
    FlowList:
      type: object
      required:
      - items
      - next_cursor
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Flow'
        next_cursor:
          type:
          - string
          - 'null'
    GoogleIdToken:
      type: object
      required:
      - service_account
      - client_email
      - audience
      properties:
        service_account:
          type: string
          examples:
          - REDACTED
        client_email:
          type: string
          description: Whose key it is.
        audience:
          type:
          - string
          - 'null'
          description: Null for the destination's origin.
    Headers:
      type: object
      description: Request headers, of up to 16 KiB in all. Framing, `Host`, `webhook-*` and `duehook-*` headers are refused. A change removes those whose value is null.
      additionalProperties:
        type:
        - string
        - 'null'
      examples:
      - x-shop: north
      maxProperties: 64
    Job:
      allOf:
      - $ref: '#/components/schemas/JobSpec'
      - type: object
        required:
        - id
        - state
        - key
        - run_at
        - next_attempt_at
        - attempts
        - last_status
        - last_error
        - dead_reason
        - created_at
        - finished_at
        - schedule
        - parent
        - held_by
        - ack_deadline
        - created_by
        - changed_by
        properties:
          id:
            type: string
            description: Sent as `webhook-id` on every attempt.
            examples:
            - job_0djb4n8r00007
          state:
            $ref: '#/components/schemas/State'
          key:
            type:
            - string
            - 'null'
            description: The caller's own name for the job.
            examples:
            - order-42
          run_at:
            $ref: '#/components/schemas/Timestamp'
          next_attempt_at:
            oneOf:
            - $ref: '#/components/schemas/Timestamp'
              description: Null while an attempt runs, and once the job is over.
            - type: 'null'
          attempts:
            type: integer
            format: int32
            description: Attempts that have ended, over all replays.
            minimum: 0
          last_status:
            type:
            - integer
            - 'null'
            format: int32
            description: The status of the latest attempt, if it got an answer.
            minimum: 0
          last_error:
            type:
            - string
            - 'null'
            description: Why the latest attempt got no answer.
          dead_reason:
            oneOf:
            - $ref: '#/components/schemas/DeadReason'
            - type: 'null'
          created_at:
            $ref: '#/components/schemas/Timestamp'
          finished_at:
            oneOf:
            - $ref: '#/components/schemas/Timestamp'
            - type: 'null'
          schedule:
            type:
            - string
            - 'null'
            description: The schedule that made the job.
          parent:
            type:
            - string
            - 'null'
            description: The job to a group of which this is a copy, or the job of which it is a notice or a resend.
          held_by:
            type:
            - string
            - 'null'
            description: |-
              Why it is due and has not started: `pause`, `rate`, `concurrency`, `breaker`, `suspension`,
              `pull`, or the id of the job ahead of it. The answer to a write leaves it null.
          ack_deadline:
            oneOf:
            - $ref: '#/components/schemas/Timestamp'
              description: By when its receiver must report, if it has answered 202.
            - type: 'null'
          cancelling:
            type: boolean
            description: It was cancelled during the attempt that is running. Left out if false.
          created_by:
            type:
            - string
            - 'null'
            description: The id of the API key that made it.
          changed_by:
            type:
            - string
            - 'null'
            description: The id of the API key that changed it last.
          warnings:
            type: array
            items:
              type: string
            description: 'In the answer to a write: where the request may not mean what was intended.'
      description: A job, and where it stands.
    JobList:
      type: object
      required:
      - items
      - next_cursor
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Job'
        next_cursor:
          type:
          - string
          - 'null'
    JobPatch:
      type: object
      description: What to change. Whatever is left out stays as it is.
      properties:
        run_at:
          oneOf:
          - $ref: '#/components/schemas/When'
          - type: 'null'
        timezone:
          type:
          - string
          - 'null'
          description: The IANA zone of a `run_at` that has no offset.
          examples:
          - Europe/Paris
        delay:
          oneOf:
          - $ref: '#/components/schemas/Span'
            description: 'In place of `run_at`: how long from now. `0` runs the job now.'
          - type: 'null'
        url:
          oneOf:
          - $ref: '#/components/schemas/Url'
          - type: 'null'
        headers:
          oneOf:
          - $ref: '#/components/schemas/Headers'
            description: Each replaces the header of its name, and null removes it. Other headers stay.
          - type: 'null'
        flow:
          type:
          - string
          - 'null'
          description: A flow's name, or `""` to take the job out of its flow.
          maxLength: 128
        keep_credentials:
          type:
          - boolean
          - 'null'
          description: Lets the job's credentials go to a `url` of another origin. It needs the `manage` scope.
      additionalProperties: false
      examples:
      - delay: 15m
    JobSpec:
      type: object
      description: |-
        The request that is sent, and the rules for sending it. The payload reads back in the field in
        which it was given, and lists leave it out.
      required:
      - url
      - to
      - path
      - method
      - headers
      - timeout
      - retry
      - max_lateness
      - ack_within
      - outage_grace
      - on_success
      - on_failure
      - jwt
      - tags
      - flow
      - flow_key
      properties:
        url:
          type: string
          description: Credentials read back as `REDACTED`. For a group it is `duehook:destinations/` and the name.
          examples:
          - https://shop.example/hooks/order-timeout
        to:
          type:
          - string
          - 'null'
        path:
          type:
          - string
          - 'null'
        method:
          type: string
          examples:
          - POST
        headers:
          type: object
          description: Names are in lower case. Credentials read back as `REDACTED`. A destination's are left out.
          additionalProperties:
            type: string
          propertyNames:
            type: string
        json: {}
        body:
          type: string
        body_base64:
          type: string
        timeout:
          type: string
          examples:
          - 15s
        retry:
          $ref: '#/components/schemas/Retry'
        max_lateness:
          type:
          - string
          - 'null'
        ack_within:
          type:
          - string
          - 'null'
        outage_grace:
          type:
          - string
          - 'null'
        on_success:
          type:
          - string
          - 'null'
        on_failure:
          type:
          - string
          - 'null'
        jwt:
          type: boolean
        tags:
          type: array
          items:
            type: string
        flow:
          type:
          - string
          - 'null'
        flow_key:
          type:
          - string
          - 'null'
        profile:
          type: string
          description: '`qstash` if it came through that protocol, and is delivered as that says. Left out otherwise.'
        inherited:
          type: array
          items:
            type: string
          description: 'With `to`: the fields that have the destination''s value, and follow it when it changes.'
        damaged:
          type: boolean
          description: |-
            The stored request cannot be read, so nothing is sent, `url` is empty and the other fields
            of the request are the defaults. Left out if false.
    Jwk:
      type: object
      description: A P-256 public key, which has `crv`, `x` and `y`, or an RSA one, which has `n` and `e`.
      required:
      - kty
      - alg
      - use
      - kid
      properties:
        kty:
          type: string
          example: EC
        crv:
          type: string
          example: P-256
        alg:
          type: string
          example: ES256
        use:
          type: string
          example: sig
        kid:
          type: string
          description: The key's RFC 7638 thumbprint, which a token names in its header.
        x:
          type: string
        y:
          type: string
        n:
          type: string
        e:
          type: string
    Jwks:
      type: object
      description: A tenant's public keys (RFC 7517), the one that signs first.
      required:
      - keys
      properties:
        keys:
          type: array
          items:
            $ref: '#/components/schemas/Jwk'
    JwtAlgorithm:
      type: string
      description: What signs a tenant's JWTs.
      enum:
      - ES256
      - RS256
    Key:
      type: string
      description: 'The caller''s own name for a job: 1 to 256 bytes of any text but NUL.'
      examples:
      - order-42
      maxLength: 256
      minLength: 1
      pattern: ^[^\x00]*$
    KeyLimits:
      type: object
      required:
      - rate_per_second
      - burst
      - concurrency
      properties:
        rate_per_second:
          type:
          - number
          - 'null'
          format: double
        burst:
          type:
          - integer
          - 'null'
          format: int32
          minimum: 0
        concurrency:
          type:
          - integer
          - 'null'
          format: int32
          minimum: 0
    KeyName:
      type: object
      required:
      - id
      - name
      properties:
        id:
          type: string
          examples:
          - key_0djb4n8r00007
        name:
          type:
          - string
          - 'null'
    KeyNameList:
      type: object
      required:
      - items
      - next_cursor
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/KeyName'
        next_cursor:
          type:
          - string
          - 'null'
    KeyRotation:
      type: object
      properties:
        overlap:
          oneOf:
          - $ref: '#/components/schemas/Span'
            description: 'How long earlier keys stay published once the new one signs: 24 h by default, at most 30 days.'
          - type: 'null'
        publish_for:
          oneOf:
          - $ref: '#/components/schemas/Span'
            description: How long the new key is published before it signs, so that caches have it. 0 by default.
          - type: 'null'
        algorithm:
          oneOf:
          - $ref: '#/components/schemas/JwtAlgorithm'
            description: By default that of the current key, which is at first `ES256`.
          - type: 'null'
      additionalProperties: false
      examples:
      - algorithm: RS256
        publish_for: 1h
    LatenessBucket:
      type: object
      description: Attempts that were later than the bucket before allows, and at most `up_to_ms` late.
      required:
      - up_to_ms
      - count
      properties:
        up_to_ms:
          type:
          - integer
          - 'null'
          format: int64
          description: Null in the last bucket, which takes the rest.
          minimum: 0
        count:
          type: integer
          format: int64
          minimum: 0
    Liveness:
      type: object
      required:
      - version
      properties:
        version:
          type: string
          examples:
          - 0.1.0
    LoggedAttempt:
      allOf:
      - $ref: '#/components/schemas/Attempt'
      - type: object
        required:
        - job_id
        - key
        - origin
        - to
        - outcome
        properties:
          job_id:
            type: string
            examples:
            - job_0djb4n8r00007
          key:
            type:
            - string
            - 'null'
            examples:
            - order-42
          origin:
            type: string
            description: Where it went, also if the job or its destination has been changed since.
            examples:
            - https://shop.example
          to:
            type:
            - string
            - 'null'
            description: The destination that the job names.
          outcome:
            $ref: '#/components/schemas/AttemptOutcome'
      description: An attempt, with its job and where it went.
    Me:
      type: object
      description: The key that made the request, and its tenant.
      required:
      - tenant
      - key_id
      - scope
      properties:
        tenant:
          $ref: '#/components/schemas/Tenant'
        key_id:
          type: string
          examples:
          - key_0djb4n8r00007
        scope:
          $ref: '#/components/schemas/Scope'
    Method:
      type: string
      description: POST, PUT, PATCH, DELETE, GET, HEAD or OPTIONS, in any letter case.
      examples:
      - POST
    Name:
      type: string
      description: 'A name or a tag: 1 to 128 bytes with no control character.'
      examples:
      - orders
      maxLength: 128
      minLength: 1
      pattern: ^[^\x00-\x1f\x7f-\x9f]*$
    NewAlerts:
      type: object
      required:
      - url
      properties:
        url:
          $ref: '#/components/schemas/Url'
        format:
          oneOf:
          - $ref: '#/components/schemas/AlertFormat'
            description: '`json` by default.'
          - type: 'null'
      additionalProperties: false
      examples:
      - url: https://shop.example/hooks/alerts
    NewApiKey:
      type: object
      properties:
        scope:
          oneOf:
          - $ref: '#/components/schemas/Scope'
            description: By default `write`, or `manage` when the operator makes the key.
          - type: 'null'
        name:
          oneOf:
          - $ref: '#/components/schemas/Name'
          - type: 'null'
        expires_at:
          oneOf:
          - $ref: '#/components/schemas/When'
            description: From then on the key is refused. By default it never expires.
          - type: 'null'
      additionalProperties: false
      examples:
      - name: checkout
        scope: write
    NewApplied:
      type: object
      required:
      - set
      properties:
        set:
          $ref: '#/components/schemas/Name'
          description: The set into which they go, out of any other.
        settings:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/SettingName'
          maxItems: 1000
      additionalProperties: false
      examples:
      - set: shop
        settings:
        - kind: flow
          name: mailer
    NewAwsSigV4:
      type: object
      description: Each attempt is signed with AWS Signature Version 4.
      required:
      - region
      - service
      - access_key_id
      - secret_access_key
      properties:
        region:
          type: string
          examples:
          - eu-west-1
        service:
          type: string
          description: '`lambda` for a function URL, and `execute-api` for API Gateway.'
          examples:
          - lambda
        access_key_id:
          type: string
        secret_access_key:
          type: string
        session_token:
          type:
          - string
          - 'null'
          description: Temporary credentials have one.
      additionalProperties: false
    NewBatch:
      type: object
      required:
      - jobs
      properties:
        jobs:
          type: array
          items:
            $ref: '#/components/schemas/NewJob'
          maxItems: 1000
      additionalProperties: false
    NewBreaker:
      type: object
      description: Holds the flow's jobs while its receiver is down, and lets one through now and then.
      properties:
        failures:
          type:
          - integer
          - 'null'
          format: int32
          description: How many failed attempts in a row open it. 20 by default.
          maximum: 1000000
          minimum: 1
        probe_every:
          oneOf:
          - $ref: '#/components/schemas/Span'
            description: From 100 ms to 24 h. 30 s by default.
          - type: 'null'
      additionalProperties: false
    NewDestination:
      type: object
      description: |-
        A receiver, which has a `url` or `pull`, or a group, which has `members` and nothing else. A
        job's own values win over a receiver's, and headers merge by name.
      properties:
        url:
          oneOf:
          - $ref: '#/components/schemas/Url'
            description: The base, to which a job's `path` is appended.
          - type: 'null'
        pull:
          type:
          - boolean
          - 'null'
          description: 'In place of a URL: its due jobs wait until a caller fetches them.'
        headers:
          oneOf:
          - $ref: '#/components/schemas/Headers'
          - type: 'null'
        timeout:
          oneOf:
          - $ref: '#/components/schemas/Span'
          - type: 'null'
        retry:
          oneOf:
          - $ref: '#/components/schemas/NewRetry'
          - type: 'null'
        flow:
          oneOf:
          - $ref: '#/components/schemas/Name'
          - type: 'null'
        jwt:
          type:
          - boolean
          - 'null'
        jwt_audience:
          type:
          - string
          - 'null'
          description: The `aud` of its JWTs, in place of each job's URL. It turns `jwt` on.
        on_success:
          oneOf:
          - $ref: '#/components/schemas/Url'
          - type: 'null'
        on_failure:
          oneOf:
          - $ref: '#/components/schemas/Url'
          - type: 'null'
        oauth2:
          oneOf:
          - $ref: '#/components/schemas/NewOAuth2'
          - type: 'null'
        aws_sigv4:
          oneOf:
          - $ref: '#/components/schemas/NewAwsSigV4'
          - type: 'null'
        google_id_token:
          oneOf:
          - $ref: '#/components/schemas/NewGoogleIdToken'
          - type: 'null'
        client_certificate:
          oneOf:
          - $ref: '#/components/schemas/ClientCertificate'
          - type: 'null'
        ca:
          type:
          - string
          - 'null'
          description: PEM of a private root, or of the receiver's self-signed certificate, trusted here alone.
        signing_secret:
          oneOf:
          - $ref: '#/components/schemas/OwnSecret'
          - type: 'null'
        drop_credentials:
          type:
          - array
          - 'null'
          items:
            type: string
          description: |-
            The fields whose stored credentials may go, such as `oauth2` or `headers.authorization`. To
            leave out any other credential is refused.
          maxItems: 100
        members:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/Name'
          description: The destinations that each get a copy of a job to this one. None may be a group.
          maxItems: 100
      additionalProperties: false
      examples:
      - timeout: 30s
        url: https://shop.example/hooks
    NewFlow:
      type: object
      description: Limits that hold across all nodes. One that is left out is lifted.
      properties:
        rate_per_second:
          type:
          - number
          - 'null'
          format: double
          description: How many attempts may start each second.
          maximum: 1000000
          minimum: 0.00001
        burst:
          type:
          - integer
          - 'null'
          format: int32
          description: 'With a rate: how many starts the flow may save up while it is idle. 1 by default.'
          maximum: 1000000
          minimum: 1
        concurrency:
          type:
          - integer
          - 'null'
          format: int32
          description: How many attempts may be in flight.
          maximum: 1000000
          minimum: 1
        per_key:
          oneOf:
          - $ref: '#/components/schemas/NewKeyLimits'
          - type: 'null'
        ordered:
          type:
          - boolean
          - 'null'
          description: The jobs of one `flow_key` run one at a time, by `run_at` and then by acceptance.
        on_dead:
          oneOf:
          - $ref: '#/components/schemas/OnDead'
          - type: 'null'
        breaker:
          oneOf:
          - $ref: '#/components/schemas/NewBreaker'
          - type: 'null'
        paused:
          type:
          - boolean
          - 'null'
          description: Left out, it stays as it is.
        origin:
          oneOf:
          - $ref: '#/components/schemas/Origin'
            description: The flow then also governs every job for this origin that names no flow, stored ones too.
          - type: 'null'
      additionalProperties: false
      examples:
      - concurrency: 2
        rate_per_second: 10
    NewGoogleIdToken:
      type: object
      description: Each delivery carries an ID token of a Google service account.
      required:
      - service_account
      properties:
        service_account:
          $ref: '#/components/schemas/ServiceAccountKey'
        audience:
          type:
          - string
          - 'null'
          description: The destination's origin by default, as Cloud Run requires.
      additionalProperties: false
    NewJob:
      type: object
      description: |-
        A request to send later. With neither `run_at` nor `delay` it is due now, but an expiry
        must have one.
      properties:
        url:
          oneOf:
          - $ref: '#/components/schemas/Url'
            description: Where to send it. Give this or `to`.
          - type: 'null'
        to:
          oneOf:
          - $ref: '#/components/schemas/Name'
            description: 'In place of `url`: the name of a destination, whose values stand in for any left out.'
          - type: 'null'
        path:
          oneOf:
          - $ref: '#/components/schemas/Path'
            description: 'With `to`: what to append to the destination''s URL.'
          - type: 'null'
        run_at:
          oneOf:
          - $ref: '#/components/schemas/When'
            description: When to send it. The past means now.
          - type: 'null'
        timezone:
          type:
          - string
          - 'null'
          description: The IANA zone of a `run_at` that has no offset.
          examples:
          - Europe/Paris
        delay:
          oneOf:
          - $ref: '#/components/schemas/Span'
            description: 'In place of `run_at`: how long from now.'
          - type: 'null'
        key:
          oneOf:
          - $ref: '#/components/schemas/Key'
            description: The job then replaces the live job that has this key.
          - type: 'null'
        if_new:
          type:
          - boolean
          - 'null'
          description: 'With a key: if any kept job has it, live or finished, change nothing and answer with it.'
        if_later:
          type:
          - boolean
          - 'null'
          description: 'With a key: if a live job has it, replace that one only if this is later.'
        version:
          oneOf:
          - $ref: '#/components/schemas/Version'
          - type: 'null'
        method:
          oneOf:
          - $ref: '#/components/schemas/Method'
            description: '`POST` by default.'
          - type: 'null'
        headers:
          oneOf:
          - $ref: '#/components/schemas/Headers'
          - type: 'null'
        json:
          description: A payload of up to 1 MiB, sent as the very bytes given, as `application/json`.
        body:
          type:
          - string
          - 'null'
          description: 'In place of `json`: a text payload.'
        body_base64:
          type:
          - string
          - 'null'
          description: 'In place of `json`: a binary payload.'
        timeout:
          oneOf:
          - $ref: '#/components/schemas/Span'
            description: For one attempt, from connect to last byte. 15 s by default, at most 2 h.
          - type: 'null'
        retry:
          oneOf:
          - $ref: '#/components/schemas/NewRetry'
          - type: 'null'
        max_lateness:
          oneOf:
          - $ref: '#/components/schemas/Span'
            description: 'No attempt starts later than this after `run_at` or a replay: the job dies instead.'
          - type: 'null'
        ack_within:
          oneOf:
          - $ref: '#/components/schemas/Span'
            description: Lets the receiver answer 202, and report at `duehook-ack-url` within this, up to 24 h.
          - type: 'null'
        outage_grace:
          oneOf:
          - $ref: '#/components/schemas/Span'
            description: After an outage of the API since the job was set, it waits this long before it starts.
          - type: 'null'
        on_success:
          oneOf:
          - $ref: '#/components/schemas/Url'
            description: Gets a signed `job.delivered` notice, with the receiver's response.
          - type: 'null'
        on_failure:
          oneOf:
          - $ref: '#/components/schemas/Url'
            description: Gets a signed `job.dead` notice if the job dies.
          - type: 'null'
        jwt:
          type:
          - boolean
          - 'null'
          description: 'Adds a JWT to each delivery, as `Authorization: Bearer`.'
        tags:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/Name'
          description: For listing, and for bulk calls.
          maxItems: 16
        flow:
          oneOf:
          - $ref: '#/components/schemas/Name'
            description: The flow that paces the job.
          - type: 'null'
        flow_key:
          oneOf:
          - $ref: '#/components/schemas/Key'
            description: Such as a customer's id. The flow's `per_key` and `ordered` hold for each key apart.
          - type: 'null'
      additionalProperties: false
      examples:
      - delay: 30m
        json:
          order: 42
        url: https://shop.example/hooks/order-timeout
    NewKeyLimits:
      type: object
      description: Limits for each `flow_key` apart, within the flow's own.
      properties:
        rate_per_second:
          type:
          - number
          - 'null'
          format: double
          maximum: 1000000
          minimum: 0.00001
        burst:
          type:
          - integer
          - 'null'
          format: int32
          maximum: 1000000
          minimum: 1
        concurrency:
          type:
          - integer
          - 'null'
          format: int32
          maximum: 1000000
          minimum: 1
      additionalProperties: false
    NewOAuth2:
      type: object
      description: |-
        OAuth 2.0's client-credentials grant. Each delivery carries its token. The client needs a
        `client_secret` or a `private_key`, unless the destination's `client_certificate` is its proof.
      required:
      - token_url
      - client_id
      properties:
        token_url:
          $ref: '#/components/schemas/Url'
        client_id:
          type: string
        client_secret:
          type:
          - string
          - 'null'
        private_key:
          type:
          - string
          - 'null'
          description: An RSA, P-256, P-384 or Ed25519 key in PEM, for `private_key_jwt`.
        key_id:
          type:
          - string
          - 'null'
          description: The `kid` by which the provider knows the `private_key`.
        scope:
          type:
          - string
          - 'null'
        audience:
          type:
          - string
          - 'null'
        resource:
          type:
          - string
          - 'null'
          description: The URI of the API for which the token is meant (RFC 8707).
        client_auth:
          oneOf:
          - $ref: '#/components/schemas/ClientAuth'
            description: '`basic` by default. It matters only with a `client_secret`.'
          - type: 'null'
      additionalProperties: false
    NewReport:
      type: object
      required:
      - ack_url
      - report
      properties:
        ack_url:
          type: string
          description: As it came with the job.
        report:
          $ref: '#/components/schemas/ReportKind'
        status:
          type:
          - integer
          - 'null'
          format: int32
          description: The status with which the work answered. It becomes the attempt's.
          maximum: 999
          minimum: 100
        body_base64:
          type:
          - string
          - 'null'
          description: The body with which it answered. After `done`, `on_success` is told of it.
        content_type:
          type:
          - string
          - 'null'
          description: Of that body.
        error:
          type:
          - string
          - 'null'
          description: 'With `fail`: becomes the attempt''s `error`, cut to 500 bytes.'
        retry:
          type:
          - boolean
          - 'null'
          description: 'With `fail`: if false, the job dies at once, as `gone`.'
        retry_after:
          oneOf:
          - $ref: '#/components/schemas/Span'
            description: 'With `fail`: counts as a `Retry-After` header does.'
          - type: 'null'
      additionalProperties: false
    NewRetry:
      type: object
      description: How often and how soon a failed delivery is tried again. Each wait varies by up to a fifth.
      properties:
        max_attempts:
          type:
          - integer
          - 'null'
          format: int32
          description: The first attempt counts. 32 by default.
          maximum: 100
          minimum: 1
        initial_delay:
          oneOf:
          - $ref: '#/components/schemas/Span'
            description: The wait after the first failure. 5 s by default.
          - type: 'null'
        multiplier:
          type:
          - number
          - 'null'
          format: double
          description: How much longer each wait is than the one before. 3 by default.
          maximum: 100
          minimum: 1
        max_delay:
          oneOf:
          - $ref: '#/components/schemas/Span'
            description: The longest wait. By default 1 h, or `initial_delay` if that is longer.
          - type: 'null'
      additionalProperties: false
    NewSchedule:
      type: object
      description: A request to send again and again, by `cron`, `rrule` or `every`.
      properties:
        url:
          oneOf:
          - $ref: '#/components/schemas/Url'
            description: Where to send it. Give this or `to`.
          - type: 'null'
        to:
          oneOf:
          - $ref: '#/components/schemas/Name'
            description: 'In place of `url`: the name of a destination, whose values stand in for any left out.'
          - type: 'null'
        path:
          oneOf:
          - $ref: '#/components/schemas/Path'
            description: 'With `to`: what to append to the destination''s URL.'
          - type: 'null'
        cron:
          type:
          - string
          - 'null'
          description: A cron expression, as crontab, Kubernetes, Spring, Quartz or EventBridge takes it.
          examples:
          - 0 6 * * MON
        rrule:
          type:
          - string
          - 'null'
          description: |-
            In place of `cron`: an RFC 5545 rule that counts from `starts_at`, or a calendar's block
            of `DTSTART`, `RRULE`, `RDATE` and `EXDATE` lines.
          examples:
          - FREQ=WEEKLY;INTERVAL=2;BYDAY=MO
        timezone:
          type:
          - string
          - 'null'
          description: The IANA zone of `cron`, `rrule` and `except`, UTC by default, and of bounds that have no offset.
          examples:
          - Europe/Paris
        every:
          oneOf:
          - $ref: '#/components/schemas/Span'
            description: 'In place of `cron`: an interval of at least 1 s, counted from `starts_at` or from now.'
          - type: 'null'
        catch_up:
          oneOf:
          - $ref: '#/components/schemas/CatchUp'
            description: '`latest` by default.'
          - type: 'null'
        starts_at:
          oneOf:
          - $ref: '#/components/schemas/When'
          - type: 'null'
        ends_at:
          oneOf:
          - $ref: '#/components/schemas/When'
          - type: 'null'
        except:
          type:
          - array
          - 'null'
          items:
            type: string
            examples:
            - - 2030-12-25
          description: Dates in its zone on which it does not run.
          maxItems: 1000
        on_except:
          oneOf:
          - $ref: '#/components/schemas/OnExcept'
            description: '`skip` by default.'
          - type: 'null'
        jitter:
          oneOf:
          - $ref: '#/components/schemas/Span'
            description: Each run is later by a fixed share of this, which follows from the schedule's name.
          - type: 'null'
        overlap:
          oneOf:
          - $ref: '#/components/schemas/Overlap'
            description: '`allow` by default.'
          - type: 'null'
        paused:
          type:
          - boolean
          - 'null'
          description: Left out, it stays as it is.
        inherited:
          type:
          - array
          - 'null'
          items:
            type: string
          description: As an answer has it. Each field named here whose value is unchanged follows the destination.
          maxItems: 16
        name:
          oneOf:
          - $ref: '#/components/schemas/Name'
            description: Required in a batch. A `PUT` takes the name from its path.
          - type: 'null'
        method:
          oneOf:
          - $ref: '#/components/schemas/Method'
            description: '`POST` by default.'
          - type: 'null'
        headers:
          oneOf:
          - $ref: '#/components/schemas/Headers'
          - type: 'null'
        json:
          description: A payload of up to 1 MiB, sent as the very bytes given, as `application/json`.
        body:
          type:
          - string
          - 'null'
          description: 'In place of `json`: a text payload.'
        body_base64:
          type:
          - string
          - 'null'
          description: 'In place of `json`: a binary payload.'
        timeout:
          oneOf:
          - $ref: '#/components/schemas/Span'
            description: For one attempt, from connect to last byte. 15 s by default, at most 2 h.
          - type: 'null'
        retry:
          oneOf:
          - $ref: '#/components/schemas/NewRetry'
          - type: 'null'
        max_lateness:
          oneOf:
          - $ref: '#/components/schemas/Span'
            description: 'No attempt starts later than this after `run_at` or a replay: the job dies instead.'
          - type: 'null'
        ack_within:
          oneOf:
          - $ref: '#/components/schemas/Span'
            description: Lets the receiver answer 202, and report at `duehook-ack-url` within this, up to 24 h.
          - type: 'null'
        outage_grace:
          oneOf:
          - $ref: '#/components/schemas/Span'
            description: After an outage of the API since the job was set, it waits this long before it starts.
          - type: 'null'
        on_success:
          oneOf:
          - $ref: '#/components/schemas/Url'
            description: Gets a signed `job.delivered` notice, with the receiver's response.
          - type: 'null'
        on_failure:
          oneOf:
          - $ref: '#/components/schemas/Url'
            description: Gets a signed `job.dead` notice if the job dies.
          - type: 'null'
        jwt:
          type:
          - boolean
          - 'null'
          description: 'Adds a JWT to each delivery, as `Authorization: Bearer`.'
        tags:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/Name'
          description: For listing, and for bulk calls.
          maxItems: 16
        flow:
          oneOf:
          - $ref: '#/components/schemas/Name'
            description: The flow that paces the job.
          - type: 'null'
        flow_key:
          oneOf:
          - $ref: '#/components/schemas/Key'
            description: Such as a customer's id. The flow's `per_key` and `ordered` hold for each key apart.
          - type: 'null'
      additionalProperties: false
      examples:
      - cron: 0 6 * * MON
        timezone: Europe/Paris
        url: https://shop.example/hooks/report
    NewSchedules:
      type: object
      required:
      - schedules
      properties:
        schedules:
          type: array
          items:
            $ref: '#/components/schemas/NewSchedule'
          description: Each has a `name` beside the fields of a `PUT`.
          maxItems: 1000
      additionalProperties: false
    NewTenant:
      type: object
      required:
      - name
      properties:
        name:
          $ref: '#/components/schemas/Name'
      additionalProperties: false
      examples:
      - name: shop
    NewTest:
      type: object
      properties:
        path:
          oneOf:
          - $ref: '#/components/schemas/Path'
            description: What to append to the destination's URL.
          - type: 'null'
        method:
          oneOf:
          - $ref: '#/components/schemas/Method'
            description: '`POST` by default.'
          - type: 'null'
        json:
          description: A payload, sent as the very bytes given, as `application/json`.
        body:
          type:
          - string
          - 'null'
          description: 'In place of `json`: a text payload.'
        body_base64:
          type:
          - string
          - 'null'
          description: 'In place of `json`: a binary payload.'
      additionalProperties: false
      examples:
      - json:
          test: true
        path: /ping
    Node:
      type: object
      description: What a node last said of itself. It reports every 5 s.
      required:
      - name
      - version
      - roles
      - leads
      - started_at
      - seen_at
      - has_broker
      - broker
      - redis
      properties:
        name:
          type: string
          description: Its address, or its host and port.
          examples:
          - 10.0.0.7:8080
        version:
          type: string
        roles:
          type: array
          items:
            type: string
          description: '`api`, `worker` or both.'
        leads:
          type: boolean
          description: It is the one that dispatches, and does the background work.
        started_at:
          $ref: '#/components/schemas/Timestamp'
        seen_at:
          $ref: '#/components/schemas/Timestamp'
        has_broker:
          type: boolean
          description: False where no RabbitMQ is configured, and the node keeps its timers itself.
        broker:
          type: boolean
          description: Whether it reaches the broker. Always true if it has none.
        redis:
          type:
          - boolean
          - 'null'
          description: Null where no Redis is configured.
    NodeList:
      type: object
      required:
      - items
      - next_cursor
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Node'
        next_cursor:
          type:
          - string
          - 'null'
          description: Always null, since every node fits on one page.
    OAuth2:
      type: object
      required:
      - token_url
      - client_id
      - client_secret
      - private_key
      - key_id
      - scope
      - audience
      - resource
      - client_auth
      properties:
        token_url:
          type: string
        client_id:
          type: string
        client_secret:
          type:
          - string
          - 'null'
          examples:
          - REDACTED
        private_key:
          type:
          - string
          - 'null'
          examples:
          - REDACTED
        key_id:
          type:
          - string
          - 'null'
        scope:
          type:
          - string
          - 'null'
        audience:
          type:
          - string
          - 'null'
        resource:
          type:
          - string
          - 'null'
        client_auth:
          $ref: '#/components/schemas/ClientAuth'
    OnDead:
      type: string
      description: |-
        What becomes of a key in an ordered flow when one of its jobs dies: it goes on, or it waits
        until that job is replayed or purged.
      enum:
      - skip
      - block
    OnExcept:
      type: string
      description: |-
        What becomes of a run on a date in `except`: it is skipped, or it moves to the nearest Monday to
        Friday before or after that is not in `except`.
      enum:
      - skip
      - before
      - after
    OpenIdConfiguration:
      type: object
      description: What a gateway reads to find a tenant's keys, as OpenID Connect Discovery describes it.
      required:
      - issuer
      - jwks_uri
      - response_types_supported
      - subject_types_supported
      - id_token_signing_alg_values_supported
      properties:
        issuer:
          type: string
        jwks_uri:
          type: string
        response_types_supported:
          type: array
          items:
            type: string
        subject_types_supported:
          type: array
          items:
            type: string
        id_token_signing_alg_values_supported:
          type: array
          items:
            $ref: '#/components/schemas/JwtAlgorithm'
    Origin:
      type: string
      description: A URL's scheme, host and port.
      examples:
      - https://shop.example
    OutcomeInterval:
      type: object
      required:
      - start
      - delivered
      - failed
      - dead
      properties:
        start:
          $ref: '#/components/schemas/Timestamp'
        delivered:
          type: integer
          format: int64
          minimum: 0
        failed:
          type: integer
          format: int64
          description: Attempts that failed, whether or not another followed.
          minimum: 0
        dead:
          type: integer
          format: int64
          minimum: 0
    Overlap:
      type: string
      description: |-
        What a run does while the one before is unfinished: it is made all the same, it is skipped, or
        it cancels that one.
      enum:
      - allow
      - skip
      - replace
    OwnSecret:
      oneOf:
      - type: boolean
      - type: string
      description: |-
        A `whsec_…` that signs in place of the tenant's secret, true to keep one or have one made, or
        false to remove it. If this is left out, the destination keeps what it has.
    Path:
      type: string
      description: |-
        A path or a query to append to a destination's URL. It starts with `/` or `?`, and cannot lead
        above that URL.
      examples:
      - /order-timeout?v=2
      maxLength: 8000
    Problem:
      type: object
      description: Why a request was not served (RFC 9457).
      required:
      - type
      - title
      - status
      - code
      - detail
      - errors
      properties:
        type:
          type: string
          examples:
          - about:blank
        title:
          type: string
          examples:
          - Unprocessable Entity
        status:
          type: integer
          format: int32
          examples:
          - 422
          minimum: 0
        code:
          type: string
          description: Stable, so that programs can act on it.
          examples:
          - invalid_request
        detail:
          type: string
          description: The cause and the fix, for people.
          examples:
          - 'runAt: is not known here: did you mean `run_at`?'
        errors:
          type: array
          items:
            $ref: '#/components/schemas/FieldError'
    Pull:
      type: object
      properties:
        max:
          type:
          - integer
          - 'null'
          description: The most jobs to fetch.
          default: 1
          maximum: 1000
          minimum: 1
        wait:
          oneOf:
          - $ref: '#/components/schemas/Span'
            description: How long to wait for a job, up to 60 s. By default it does not wait.
          - type: 'null'
        ack_within:
          oneOf:
          - $ref: '#/components/schemas/Span'
            description: By when to report on a job that has no `ack_within` of its own. The default is 30 s.
          - type: 'null'
      additionalProperties: false
      examples:
      - max: 10
        wait: 20s
    PulledJob:
      type: object
      description: The request that a receiver with a URL would have got.
      required:
      - id
      - method
      - path
      - headers
      - body_base64
      - ack_url
      - ack_within
      properties:
        id:
          type: string
          examples:
          - job_0djb4n8r00007
        method:
          type: string
          examples:
          - POST
        path:
          type: string
          description: With the query. It is `/` for a job that has no `path`.
          examples:
          - /order-timeout
        headers:
          type: object
          description: With the signature. Names are in lower case.
          additionalProperties:
            type: string
          propertyNames:
            type: string
        body_base64:
          type: string
        ack_url:
          type: string
          description: Where to report. Append `/done`, `/fail` or `/extend`.
        ack_within:
          type: string
          description: By when a report must come, after this answer and after each extension.
          examples:
          - 30s
    PulledJobs:
      type: object
      required:
      - items
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/PulledJob'
    QuotaUsage:
      type: object
      description: A tenant with its quotas, and how much of them it uses.
      required:
      - tenant
      - used
      properties:
        tenant:
          $ref: '#/components/schemas/Tenant'
        used:
          $ref: '#/components/schemas/Used'
    Readiness:
      type: object
      description: Which services the node can reach.
      required:
      - store
      - broker
      - redis
      properties:
        store:
          type: boolean
        broker:
          type: boolean
        redis:
          type:
          - boolean
          - 'null'
          description: Null where no Redis is configured.
    ReceiverResponse:
      type: object
      description: What the receiver answered, or reported as done.
      required:
      - status
      - headers
      - body_base64
      - truncated
      properties:
        status:
          type: integer
          format: int32
          minimum: 0
        headers:
          type: object
          description: Names are in lower case, and repeated values are joined by commas. Cookies are left out.
          additionalProperties:
            type: string
          propertyNames:
            type: string
        body_base64:
          type: string
          description: Up to 1 MiB of the body, as it came.
        truncated:
          type: boolean
    ReportKind:
      type: string
      enum:
      - done
      - fail
      - extend
    ReportResult:
      type: object
      required:
      - heard
      - cancelled
      - deadline
      properties:
        heard:
          type: boolean
          description: False if the attempt has ended in another way, so that the report changed nothing.
        cancelled:
          type: boolean
          description: The job has been cancelled, so its work may stop.
        deadline:
          oneOf:
          - $ref: '#/components/schemas/Timestamp'
            description: By when the next report must come. Null once the attempt is over.
          - type: 'null'
    ReportResults:
      type: object
      required:
      - reports
      properties:
        reports:
          type: array
          items:
            $ref: '#/components/schemas/ReportResult'
          description: In the order of the request.
    Reports:
      type: object
      required:
      - reports
      properties:
        reports:
          type: array
          items:
            $ref: '#/components/schemas/NewReport'
          maxItems: 1000
      additionalProperties: false
    Retry:
      type: object
      description: How often and how soon a failed delivery is tried again.
      required:
      - max_attempts
      - initial_delay
      - multiplier
      - max_delay
      properties:
        max_attempts:
          type: integer
          format: int32
          minimum: 0
        initial_delay:
          type: string
          examples:
          - 5s
        multiplier:
          type: number
          format: double
        max_delay:
          type: string
          examples:
          - 1h
    RetryDefaults:
      type: object
      description: The parts of a retry policy that a destination gives.
      required:
      - max_attempts
      - initial_delay
      - multiplier
      - max_delay
      properties:
        max_attempts:
          type:
          - integer
          - 'null'
          format: int32
          minimum: 0
        initial_delay:
          type:
          - string
          - 'null'
        multiplier:
          type:
          - number
          - 'null'
          format: double
        max_delay:
          type:
          - string
          - 'null'
    Rotation:
      type: object
      properties:
        overlap:
          oneOf:
          - $ref: '#/components/schemas/Span'
            description: 'How long earlier secrets stay in force: 24 h by default, at most 30 days, 0 after a leak.'
          - type: 'null'
      additionalProperties: false
      examples:
      - overlap: 24h
    Schedule:
      allOf:
      - $ref: '#/components/schemas/JobSpec'
      - type: object
        required:
        - name
        - cron
        - rrule
        - timezone
        - every
        - description
        - catch_up
        - starts_at
        - ends_at
        - except
        - on_except
        - jitter
        - overlap
        - paused
        - next_runs
        - skipped_runs
        - created_at
        properties:
          name:
            type: string
            examples:
            - weekly-report
          cron:
            type:
            - string
            - 'null'
            examples:
            - 0 6 * * MON
          rrule:
            type:
            - string
            - 'null'
          timezone:
            type:
            - string
            - 'null'
            examples:
            - Europe/Paris
          every:
            type:
            - string
            - 'null'
          description:
            type: string
            description: When it runs, in words.
            examples:
            - At 06:00, on Monday (Europe/Paris).
          warnings:
            type: array
            items:
              type: string
            description: Ways in which it may surprise its author, such as months that it skips. Left out if there are none.
          catch_up:
            $ref: '#/components/schemas/CatchUp'
          starts_at:
            oneOf:
            - $ref: '#/components/schemas/Timestamp'
            - type: 'null'
          ends_at:
            oneOf:
            - $ref: '#/components/schemas/Timestamp'
            - type: 'null'
          except:
            type: array
            items:
              type: string
          on_except:
            $ref: '#/components/schemas/OnExcept'
          jitter:
            type:
            - string
            - 'null'
          overlap:
            $ref: '#/components/schemas/Overlap'
          paused:
            type: boolean
          next_runs:
            type: array
            items:
              $ref: '#/components/schemas/Timestamp'
            description: The next five runs, which are made unless it is paused.
          skipped_runs:
            $ref: '#/components/schemas/SkippedRuns'
          created_at:
            $ref: '#/components/schemas/Timestamp'
      description: Makes an ordinary job for each of its runs.
    ScheduleList:
      type: object
      required:
      - items
      - next_cursor
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Schedule'
        next_cursor:
          type:
          - string
          - 'null'
    Scope:
      type: string
      description: What a key may do. Each scope includes those before it.
      enum:
      - read
      - write
      - manage
    SentAlert:
      allOf:
      - $ref: '#/components/schemas/AlertContent'
      - type: object
        required:
        - job_id
        - created_at
        - state
        - last_status
        - last_error
        properties:
          job_id:
            type: string
            examples:
            - job_0djb4n8r00007
          created_at:
            $ref: '#/components/schemas/Timestamp'
          state:
            $ref: '#/components/schemas/State'
            description: '`delivered` once it has arrived.'
          last_status:
            type:
            - integer
            - 'null'
            format: int32
            minimum: 0
          last_error:
            type:
            - string
            - 'null'
      description: An alert, and how far the job that carries it has come.
    SentAlertList:
      type: object
      required:
      - items
      - next_cursor
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/SentAlert'
        next_cursor:
          type:
          - string
          - 'null'
    ServiceAccountKey:
      oneOf:
      - type: string
      - type: object
        additionalProperties: {}
        propertyNames:
          type: string
      description: The JSON key as Google issues it, as an object or as the text of its file.
    SettingKind:
      type: string
      enum:
      - flow
      - destination
      - schedule
      - alerts
    SettingName:
      type: object
      description: One thing that a tenant sets.
      required:
      - kind
      - name
      properties:
        kind:
          $ref: '#/components/schemas/SettingKind'
        name:
          type: string
          description: Empty for the alerts.
      additionalProperties: false
    SigningSecret:
      type: object
      required:
      - signing_secret
      - overlaps
      properties:
        signing_secret:
          type: string
          description: Starts with `whsec_`. Any Standard Webhooks library verifies deliveries with it.
        overlaps:
          type: array
          items:
            $ref: '#/components/schemas/Timestamp'
          description: When each earlier secret stops signing, the newest first. At most four sign beside this one.
    SkippedJob:
      type: object
      required:
      - id
      - reason
      properties:
        id:
          type: string
          examples:
          - job_0djb4n8r00007
        reason:
          type: string
    SkippedRuns:
      type: object
      description: The runs that got no job, because of `overlap` or `catch_up`.
      required:
      - count
      - last_at
      properties:
        count:
          type: integer
          format: int64
          minimum: 0
        last_at:
          oneOf:
          - $ref: '#/components/schemas/Timestamp'
            description: When the last of them was due.
          - type: 'null'
    Span:
      type:
      - string
      - number
      description: 'A duration: `30m`, `1h30m`, `2 days`, `PT30M`, or a number of seconds. Months, years and negatives are refused.'
      examples:
      - 30m
    State:
      type: string
      enum:
      - scheduled
      - running
      - retrying
      - delivered
      - dead
      - cancelled
    StateCounts:
      type: object
      description: The jobs that are kept, by state.
      required:
      - scheduled
      - running
      - retrying
      - delivered
      - dead
      - cancelled
      properties:
        scheduled:
          type: integer
          format: int64
          minimum: 0
        running:
          type: integer
          format: int64
          minimum: 0
        retrying:
          type: integer
          format: int64
          minimum: 0
        delivered:
          type: integer
          format: int64
          minimum: 0
        dead:
          type: integer
          format: int64
          minimum: 0
        cancelled:
          type: integer
          format: int64
          minimum: 0
    Stats:
      type: object
      required:
      - counts
      - interval_seconds
      - due
      - outcomes
      - lateness
      properties:
        counts:
          $ref: '#/components/schemas/StateCounts'
        interval_seconds:
          type: integer
          format: int64
          description: The width of each interval in `due` and `outcomes`.
          minimum: 0
        due:
          type: array
          items:
            $ref: '#/components/schemas/DueInterval'
          description: The window ahead.
        outcomes:
          type: array
          items:
            $ref: '#/components/schemas/OutcomeInterval'
          description: The window behind, oldest first.
        lateness:
          type: array
          items:
            $ref: '#/components/schemas/LatenessBucket'
          description: The attempts of the window behind, by how late they started.
    StoredSchedule:
      type: object
      required:
      - name
      - result
      - next_run
      properties:
        name:
          type: string
          examples:
          - reminder-ann
        result:
          type: string
          description: '`created` or `replaced`.'
          examples:
          - created
        next_run:
          oneOf:
          - $ref: '#/components/schemas/Timestamp'
            description: Null while it is paused, and once it has ended.
          - type: 'null'
    StoredSchedules:
      type: object
      required:
      - schedules
      properties:
        schedules:
          type: array
          items:
            $ref: '#/components/schemas/StoredSchedule'
          description: In the order of the request.
    Tenant:
      type: object
      description: A team or a customer, with jobs, keys and limits of its own.
      required:
      - id
      - name
      - suspended
      - max_pending_jobs
      - requests_per_second
      - max_in_flight
      - max_schedules
      - max_destinations
      - max_flows
      - created_at
      properties:
        id:
          type: string
          examples:
          - ten_0djb4n8r00007
        name:
          type: string
          examples:
          - shop
        suspended:
          type: boolean
          description: Its requests get 403, and its jobs wait.
        max_pending_jobs:
          type: integer
          format: int64
          minimum: 0
        requests_per_second:
          type: integer
          format: int32
          minimum: 0
        max_in_flight:
          type: integer
          format: int32
          description: Delivery slots on each node. An attempt takes one for each 32 KiB of its payload.
          minimum: 0
        max_schedules:
          type: integer
          format: int64
          minimum: 0
        max_destinations:
          type: integer
          format: int64
          minimum: 0
        max_flows:
          type: integer
          format: int64
          minimum: 0
        created_at:
          $ref: '#/components/schemas/Timestamp'
        damaged:
          type: boolean
          description: Its stored secrets cannot be read, so its jobs wait. Left out if false.
        warnings:
          type: array
          items:
            type: string
          description: What may not be meant in the request that this answers. Left out if there is nothing.
    TenantChanges:
      type: object
      description: What to change. Whatever is left out stays as it is.
      properties:
        name:
          oneOf:
          - $ref: '#/components/schemas/Name'
          - type: 'null'
        suspended:
          type:
          - boolean
          - 'null'
          description: Its requests get 403, and its jobs wait.
        max_pending_jobs:
          type:
          - integer
          - 'null'
          format: int64
          maximum: 1000000000000
          minimum: 0
        requests_per_second:
          type:
          - integer
          - 'null'
          format: int32
          description: Across all nodes where they share a Redis, else on each.
          maximum: 1000000000
          minimum: 1
        max_in_flight:
          type:
          - integer
          - 'null'
          format: int32
          description: Delivery slots on each node. An attempt takes one for each 32 KiB of its payload.
          maximum: 1000000
          minimum: 1
        max_schedules:
          type:
          - integer
          - 'null'
          format: int64
          maximum: 1000000000000
          minimum: 0
        max_destinations:
          type:
          - integer
          - 'null'
          format: int64
          maximum: 1000000000000
          minimum: 0
        max_flows:
          type:
          - integer
          - 'null'
          format: int64
          maximum: 1000000000000
          minimum: 0
      additionalProperties: false
      examples:
      - requests_per_second: 500
    TenantList:
      type: object
      required:
      - items
      - next_cursor
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Tenant'
        next_cursor:
          type:
          - string
          - 'null'
    Timestamp:
      type: string
      format: date-time
      description: 'RFC 3339 in UTC, with milliseconds: `2027-03-01T09:30:00.000Z`.'
    Url:
      type: string
      description: An `http` or `https` URL of up to 8 KiB. Userinfo becomes a Basic `Authorization` header.
      examples:
      - https://shop.example/hooks/order-timeout
      maxLength: 8192
    Usage:
      type: object
      required:
      - tenant_id
      - name
      - suspended
      - pending
      - overdue
      - dead
      - delivered
      - failed
      properties:
        tenant_id:
          type: string
          examples:
          - ten_0djb4n8r00007
        name:
          type: string
        suspended:
          type: boolean
        pending:
          type: integer
          format: int64
          description: Jobs with attempts ahead of them.
          minimum: 0
        overdue:
          type: integer
          format: int64
          description: Jobs that have been due for a second and have not started. All tenants' oldest million count.
          minimum: 0
        dead:
          type: integer
          format: int64
          minimum: 0
        delivered:
          type: integer
          format: int64
          minimum: 0
        failed:
          type: integer
          format: int64
          description: Attempts that failed, whether or not another followed.
          minimum: 0
    UsageList:
      type: object
      required:
      - items
      - next_cursor
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Usage'
        next_cursor:
          type:
          - string
          - 'null'
    Used:
      type: object
      description: How much a tenant has of each thing that a quota limits.
      required:
      - pending_jobs
      - in_flight
      - schedules
      - destinations
      - flows
      properties:
        pending_jobs:
          type: integer
          format: int64
          description: Jobs with attempts ahead of them. One to a group counts once for each member.
          minimum: 0
        in_flight:
          type: integer
          format: int64
          description: Attempts in flight on all nodes together, although `max_in_flight` is for each.
          minimum: 0
        schedules:
          type: integer
          format: int64
          minimum: 0
        destinations:
          type: integer
          format: int64
          minimum: 0
        flows:
          type: integer
          format: int64
          minimum: 0
    Version:
      type: integer
      format: int64
      description: |-
        A whole number that rises with each change on the caller's side, such as a row's version. The
        write applies only if it is higher than every version that its key has had.
      examples:
      - 7
    When:
      type:
      - string
      - number
      description: RFC 3339 with an offset, or without one beside a `timezone`, or a number of Unix seconds or milliseconds. Finer precision rounds up.
      examples:
      - 2027-03-01T09:30+01:00
  responses:
    Forbidden:
      description: The key's scope is too narrow, or its tenant is suspended.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    IdempotencyKeyReused:
      description: The `Idempotency-Key` was used for a different request.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Internal:
      description: The server failed.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Invalid:
      description: A field or a parameter is refused, and `errors` says which.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    JobErased:
      description: This request was carried out before, and its job has since been erased.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    NotFound:
      description: There is no such thing, or it is another tenant's.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    PreconditionFailed:
      description: '`If-Match` or `If-None-Match` does not hold, and nothing was changed.'
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    TooLarge:
      description: The body, or the payload in it, is too large.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    TooMany:
      description: The tenant is over its request rate, or its number of pending jobs.
      headers:
        Retry-After:
          schema:
            type: integer
          description: In seconds.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    TooSlow:
      description: The body came too slowly.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Unauthorized:
      description: The key or token is missing, unknown, revoked or expired.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Unavailable:
      description: The store is not available, and a write may or may not have happened. Or the node has no room for the body, and nothing was changed.
      headers:
        Retry-After:
          schema:
            type: integer
          description: In seconds.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    Unreadable:
      description: The body is not JSON, or the path is not UTF-8.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
    UnsupportedEncoding:
      description: The body's `Content-Encoding` is not `gzip`, `deflate` or `br`.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
  securitySchemes:
    admin_token:
      type: http
      scheme: bearer
      description: The operator's `DUEHOOK_ADMIN_TOKEN`.
    api_key:
      type: http
      scheme: bearer
      description: A tenant's API key, which starts with `dh_`.
tags:
- name: jobs
  description: Requests to send later.
- name: expiries
  description: Jobs addressed by the caller's own key.
- name: bulk
  description: Calls that act on every job that a filter finds.
- name: attempts
  description: What came of each try at a delivery.
- name: schedules
  description: Recurring jobs.
- name: flows
  description: Limits, an order and a pause for a group of jobs.
- name: destinations
  description: Named receivers, and groups of them.
- name: acks
  description: How a receiver that has answered 202 reports.
- name: alerts
  description: Where a tenant hears of trouble.
- name: applied
  description: The settings that a file has made.
- name: audit
  description: Who changed what.
- name: stats
  description: A tenant's figures.
- name: keys
  description: A tenant's API keys.
- name: secrets
  description: What deliveries are signed with.
- name: admin
  description: Tenants, for the operator.
- name: node
  description: Health, metrics and this document.
- name: dev
  description: What only `duehook dev` serves.
- name: webhooks
  description: What duehook sends.
