version: "2"

run:
  timeout: 10m

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
  settings:
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(time\.(Now|Since|Until|Sleep|After|AfterFunc|NewTimer|NewTicker|Tick)|rand\.(Int|IntN|Int64|Int64N|Uint64|Uint32|N|Float64|Perm|Shuffle|Read)|os\..*|net\.(Dial|Listen).*)$
          msg: code on the loop takes time, randomness, messages and disk from vri alone
    # The import arrows. Each rule denies the whole project, then allows what
    # lies below the package. Tests may import anything.
    depguard:
      rules:
        vri:
          list-mode: lax
          files: ["${base-path}/vri/**.go", "!$test"]
          deny: [{pkg: github.com/pierql/pier/, desc: against the import arrows}]
          allow:
            - github.com/pierql/pier/internal/limits
            - github.com/pierql/pier/internal/trust
            - github.com/pierql/pier/internal/wire
            - github.com/pierql/pier/vri
        dht:
          list-mode: lax
          files: ["${base-path}/dht/*.go", "!$test"]
          deny: [{pkg: github.com/pierql/pier/, desc: against the import arrows}]
          allow:
            - github.com/pierql/pier/internal/limits
            - github.com/pierql/pier/internal/trust
            - github.com/pierql/pier/internal/wire
            - github.com/pierql/pier/vri$
        kad:
          list-mode: lax
          files: ["${base-path}/dht/kad/**.go", "!$test"]
          deny: [{pkg: github.com/pierql/pier/, desc: against the import arrows}]
          allow:
            - github.com/pierql/pier/dht$
            - github.com/pierql/pier/internal/limits
            - github.com/pierql/pier/internal/trust
            - github.com/pierql/pier/internal/wire
            - github.com/pierql/pier/vri$
        softstate:
          list-mode: lax
          files: ["${base-path}/softstate/**.go", "!$test"]
          deny: [{pkg: github.com/pierql/pier/, desc: against the import arrows}]
          allow:
            - github.com/pierql/pier/dht$
            - github.com/pierql/pier/internal/limits
            - github.com/pierql/pier/internal/trust
            - github.com/pierql/pier/internal/wire
            - github.com/pierql/pier/vri$
        roster:
          list-mode: lax
          files: ["${base-path}/roster/**.go", "!$test"]
          deny: [{pkg: github.com/pierql/pier/, desc: against the import arrows}]
          allow:
            - github.com/pierql/pier/dht$
            - github.com/pierql/pier/internal/limits
            - github.com/pierql/pier/internal/trust
            - github.com/pierql/pier/internal/wire
            - github.com/pierql/pier/softstate
            - github.com/pierql/pier/vri$
        published:
          list-mode: lax
          files: ["${base-path}/published/*.go", "!$test"]
          deny: [{pkg: github.com/pierql/pier/, desc: against the import arrows}]
          allow:
            - github.com/pierql/pier/dht$
            - github.com/pierql/pier/internal/limits
            - github.com/pierql/pier/internal/trust
            - github.com/pierql/pier/internal/wire
            - github.com/pierql/pier/opgraph/batch
            - github.com/pierql/pier/roster
            - github.com/pierql/pier/softstate
            - github.com/pierql/pier/vri$
        layout:
          list-mode: lax
          files: ["${base-path}/published/layout/**.go", "!$test"]
          deny: [{pkg: github.com/pierql/pier/, desc: against the import arrows}]
          allow:
            - github.com/pierql/pier/internal/limits
            - github.com/pierql/pier/internal/trust
            - github.com/pierql/pier/internal/wire
            - github.com/pierql/pier/opgraph/batch
            - github.com/pierql/pier/opgraph/exec/order
            - github.com/pierql/pier/opgraph/expr
            - github.com/pierql/pier/vri$
        batch:
          list-mode: lax
          files: ["${base-path}/opgraph/batch/**.go", "!$test"]
          deny: [{pkg: github.com/pierql/pier/, desc: against the import arrows}]
          allow:
            - github.com/pierql/pier/opgraph/batch
            - github.com/pierql/pier/internal/limits
            - github.com/pierql/pier/internal/trust
            - github.com/pierql/pier/internal/wire
        expr:
          list-mode: lax
          files: ["${base-path}/opgraph/expr/**.go", "!$test"]
          deny: [{pkg: github.com/pierql/pier/, desc: against the import arrows}]
          allow:
            - github.com/pierql/pier/internal/limits
            - github.com/pierql/pier/internal/trust
            - github.com/pierql/pier/internal/wire
            - github.com/pierql/pier/opgraph/batch
            - github.com/pierql/pier/opgraph/expr
        opgraph:
          list-mode: lax
          files: ["${base-path}/opgraph/*.go", "!$test"]
          deny: [{pkg: github.com/pierql/pier/, desc: against the import arrows}]
          allow:
            - github.com/pierql/pier/internal/limits
            - github.com/pierql/pier/internal/trust
            - github.com/pierql/pier/internal/wire
            - github.com/pierql/pier/opgraph/batch
            - github.com/pierql/pier/opgraph/expr
        exec:
          list-mode: lax
          files: ["${base-path}/opgraph/exec/**.go", "!$test"]
          deny: [{pkg: github.com/pierql/pier/, desc: against the import arrows}]
          allow:
            - github.com/pierql/pier/access$
            - github.com/pierql/pier/internal/limits
            - github.com/pierql/pier/internal/trust
            - github.com/pierql/pier/internal/wire
            - github.com/pierql/pier/opgraph$
            - github.com/pierql/pier/opgraph/batch
            - github.com/pierql/pier/opgraph/exec
            - github.com/pierql/pier/opgraph/expr
            - github.com/pierql/pier/vri$
        ufl:
          list-mode: lax
          files: ["${base-path}/ufl/**.go", "!$test"]
          deny: [{pkg: github.com/pierql/pier/, desc: against the import arrows}]
          allow:
            - github.com/pierql/pier/internal/limits
            - github.com/pierql/pier/internal/trust
            - github.com/pierql/pier/internal/wire
            - github.com/pierql/pier/opgraph$
            - github.com/pierql/pier/opgraph/batch
            - github.com/pierql/pier/opgraph/expr
            - github.com/pierql/pier/ufl
        sql:
          list-mode: lax
          files: ["${base-path}/sql/**.go", "!$test"]
          deny: [{pkg: github.com/pierql/pier/, desc: against the import arrows}]
          allow:
            - github.com/pierql/pier/internal/limits
            - github.com/pierql/pier/internal/trust
            - github.com/pierql/pier/internal/wire
            - github.com/pierql/pier/opgraph$
            - github.com/pierql/pier/opgraph/batch
            - github.com/pierql/pier/opgraph/expr
            - github.com/pierql/pier/sql
            - github.com/pierql/pier/ufl
        access:
          list-mode: lax
          files: ["${base-path}/access/**.go", "!$test"]
          deny: [{pkg: github.com/pierql/pier/, desc: against the import arrows}]
          allow:
            - github.com/pierql/pier/access
            - github.com/pierql/pier/internal/limits
            - github.com/pierql/pier/internal/trust
            - github.com/pierql/pier/internal/wire
            - github.com/pierql/pier/opgraph/batch
            - github.com/pierql/pier/opgraph/expr
            - github.com/pierql/pier/vri$
        node:
          list-mode: lax
          files: ["${base-path}/node/**.go", "!$test"]
          deny: [{pkg: github.com/pierql/pier/, desc: against the import arrows}]
          allow:
            - github.com/pierql/pier/access$
            - github.com/pierql/pier/dht$
            - github.com/pierql/pier/internal/limits
            - github.com/pierql/pier/internal/trust
            - github.com/pierql/pier/internal/wire
            - github.com/pierql/pier/node
            - github.com/pierql/pier/published
            - github.com/pierql/pier/opgraph$
            - github.com/pierql/pier/opgraph/batch
            - github.com/pierql/pier/opgraph/exec
            - github.com/pierql/pier/opgraph/expr
            - github.com/pierql/pier/roster
            - github.com/pierql/pier/softstate
            - github.com/pierql/pier/ufl
            - github.com/pierql/pier/vri$
        client:
          list-mode: lax
          files: ["${base-path}/client/**.go", "!$test"]
          deny: [{pkg: github.com/pierql/pier/, desc: against the import arrows}]
          allow:
            - github.com/pierql/pier/internal/limits
            - github.com/pierql/pier/internal/trust
            - github.com/pierql/pier/internal/wire
            - github.com/pierql/pier/opgraph$
            - github.com/pierql/pier/opgraph/batch
            - github.com/pierql/pier/opgraph/expr
            - github.com/pierql/pier/published/layout
            - github.com/pierql/pier/vri$
            - github.com/pierql/pier/sql
            - github.com/pierql/pier/ufl
        shared:
          list-mode: lax
          files: ["${base-path}/internal/limits/**.go", "${base-path}/internal/wire/**.go", "${base-path}/internal/trust/**.go", "!$test"]
          deny: [{pkg: github.com/pierql/pier/, desc: against the import arrows}]
          allow:
            - github.com/pierql/pier/internal/limits
            - github.com/pierql/pier/internal/trust
            - github.com/pierql/pier/internal/wire
            - github.com/pierql/pier/opgraph/batch
        libp2p:
          list-mode: lax
          files: ["$all", "!${base-path}/dht/kad/**.go"]
          deny: [{pkg: github.com/libp2p/go-libp2p$, desc: only dht/kad builds a libp2p host}]
  exclusions:
    generated: strict
    presets:
      - std-error-handling
    rules:
      - linters: [forbidigo]
        path-except: ^(dht|softstate|roster|published|node)/[^/]*\.go$
      - linters: [forbidigo]
        path: _test\.go$

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
