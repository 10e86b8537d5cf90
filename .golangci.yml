version: "2"

run:
  build-tags: [integration]

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, misspell, nilerr, nolintlint, revive, unconvert, unparam]
  settings:
    misspell:
      ignore-rules: [analyse]
    revive:
      rules:
        - name: exported
          arguments: [disable-stuttering-check]
        - name: package-comments
        - name: error-strings
        - name: receiver-naming
        - name: unreachable-code
        - name: unused-parameter
    depguard:
      rules:
        # Imports point down this list: a package is denied to all that follow it. Tests may import anything.
        cli:
          files: ["**/internal/{client,demo,node,server,render,statement,maintain,ingest,rollup,query,cluster,access,exec,sql,delta,function,intake,catalog,fragment,store,schema,match,encoding,token,moment,spill,parquetfile,simd,column,sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/cli}]
        client:
          files: ["**/internal/{demo,node,server,render,statement,maintain,ingest,rollup,query,cluster,access,exec,sql,delta,function,intake,catalog,fragment,store,schema,match,encoding,token,moment,spill,parquetfile,simd,column,sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/client}]
        demo:
          files: ["**/internal/{node,server,render,statement,maintain,ingest,rollup,query,cluster,access,exec,sql,delta,function,intake,catalog,fragment,store,schema,match,encoding,token,moment,spill,parquetfile,simd,column,sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/demo}]
        node:
          files: ["**/internal/{server,render,statement,maintain,ingest,rollup,query,cluster,access,exec,sql,delta,function,intake,catalog,fragment,store,schema,match,encoding,token,moment,spill,parquetfile,simd,column,sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/node}]
        server:
          files: ["**/internal/{render,statement,maintain,ingest,rollup,query,cluster,access,exec,sql,delta,function,intake,catalog,fragment,store,schema,match,encoding,token,moment,spill,parquetfile,simd,column,sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/server}]
        render:
          files: ["**/internal/{statement,maintain,ingest,rollup,query,cluster,access,exec,sql,delta,function,intake,catalog,fragment,store,schema,match,encoding,token,moment,spill,parquetfile,simd,column,sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/render}]
        statement:
          files: ["**/internal/{maintain,ingest,rollup,query,cluster,access,exec,sql,delta,function,intake,catalog,fragment,store,schema,match,encoding,token,moment,spill,parquetfile,simd,column,sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/statement}]
        maintain:
          files: ["**/internal/{ingest,rollup,query,cluster,access,exec,sql,delta,function,intake,catalog,fragment,store,schema,match,encoding,token,moment,spill,parquetfile,simd,column,sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/maintain}]
        ingest:
          files: ["**/internal/{rollup,query,cluster,access,exec,sql,delta,function,intake,catalog,fragment,store,schema,match,encoding,token,moment,spill,parquetfile,simd,column,sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/ingest}]
        rollup:
          files: ["**/internal/{query,cluster,access,exec,sql,delta,function,intake,catalog,fragment,store,schema,match,encoding,token,moment,spill,parquetfile,simd,column,sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/rollup}]
        query:
          files: ["**/internal/{cluster,access,exec,sql,delta,function,intake,catalog,fragment,store,schema,match,encoding,token,moment,spill,parquetfile,simd,column,sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/query}]
        cluster:
          files: ["**/internal/{access,exec,sql,delta,function,intake,catalog,fragment,store,schema,match,encoding,token,moment,spill,parquetfile,simd,column,sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/cluster}]
        access:
          files: ["**/internal/{exec,sql,delta,function,intake,catalog,fragment,store,schema,match,encoding,token,moment,spill,parquetfile,simd,column,sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/access}]
        exec:
          files: ["**/internal/{sql,delta,function,intake,catalog,fragment,store,schema,match,encoding,token,moment,spill,parquetfile,simd,column,sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/exec}]
        sql:
          files: ["**/internal/{delta,function,intake,catalog,fragment,store,schema,match,encoding,token,moment,spill,parquetfile,simd,column,sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/sql}]
        delta:
          files: ["**/internal/{function,intake,catalog,fragment,store,schema,match,encoding,token,moment,spill,parquetfile,simd,column,sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/delta}]
        function:
          files: ["**/internal/{intake,catalog,fragment,store,schema,match,encoding,token,moment,spill,parquetfile,simd,column,sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/function}]
        intake:
          files: ["**/internal/{catalog,fragment,store,schema,match,encoding,token,moment,spill,parquetfile,simd,column,sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/intake}]
        catalog:
          files: ["**/internal/{fragment,store,schema,match,encoding,token,moment,spill,parquetfile,simd,column,sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/catalog}]
        fragment:
          files: ["**/internal/{store,schema,match,encoding,token,moment,spill,parquetfile,simd,column,sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/fragment}]
        store:
          files: ["**/internal/{schema,match,encoding,token,moment,spill,parquetfile,simd,column,sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/store}]
        schema:
          files: ["**/internal/{match,encoding,token,moment,spill,parquetfile,simd,column,sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/schema}]
        match:
          files: ["**/internal/{encoding,token,moment,spill,parquetfile,simd,column,sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/match}]
        encoding:
          files: ["**/internal/{token,moment,spill,parquetfile,simd,column,sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/encoding}]
        token:
          files: ["**/internal/{moment,spill,parquetfile,simd,column,sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/token}]
        moment:
          files: ["**/internal/{spill,parquetfile,simd,column,sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/moment}]
        spill:
          files: ["**/internal/{parquetfile,simd,column,sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/spill}]
        parquetfile:
          files: ["**/internal/{simd,column,sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/parquetfile}]
        simd:
          files: ["**/internal/{column,sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/simd}]
        column:
          files: ["**/internal/{sketch,budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/column}]
        sketch:
          files: ["**/internal/{budget,fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/sketch}]
        budget:
          files: ["**/internal/{fault}/**", "!$test"]
          deny: [{pkg: github.com/varve-db/varve/internal/budget}]
        parser-tree:
          files: ["!**/internal/sql/**"]
          deny: [{pkg: github.com/sqlc-dev/oliphant, desc: "PostgreSQL's parse tree stays inside package sql"}]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
