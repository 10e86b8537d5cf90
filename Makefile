# Each target does its own set-up. build, run and test need Go 1.26, and for the explorer Node.js 20.19 with npm;
# lint also needs Python 3.11, test-integration that, micromamba and Debian's apt, and the benchmarks micromamba, npm and zstd.

export CGO_ENABLED = 0
# With one set of flags the binary, the tests and the linters share what has been compiled.
export GOFLAGS += -trimpath
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo development)
LINT_VERSION = 2.12.2
LINT = .tools/golangci-lint-$(LINT_VERSION)/bin/golangci-lint

PYTHON_LINT = .tools/python/bin/mypy

.PHONY: build dist run cluster test test-race fuzz simulate soak test-integration test-explorer tools lint bench bench-explorer bench-cliffs bench-aggregates bench-catalog bench-cluster bench-isolation bench-kafka bench-latency clean

NODE_MODULES = web/node_modules/.package-lock.json
EXPLORER = web/static/built/index.html

build: $(if $(shell command -v npm),$(EXPLORER))
	@command -v npm >/dev/null || echo 'no npm: the explorer is not built; install Node.js 20.19 or later to get it'
	go build -ldflags '-X github.com/varve-db/varve/internal/cli.version=$(VERSION)' -o bin/varve ./cmd/varve

# Archives and Debian packages, in dist. Linux's platforms need dpkg-deb.
PLATFORMS = linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

dist: $(EXPLORER)
	packaging/dist.sh $(VERSION) $(PLATFORMS)

run: build
	bin/varve serve --demo

$(NODE_MODULES): web/package.json web/package-lock.json
	cd web && npm ci --no-audit --no-fund

# The folders are among the sources, so that a deleted file counts as a change. The editor completes from the manual of functions.
$(EXPLORER): $(NODE_MODULES) $(shell find web/src ! -name '*.test.ts') web/index.html web/vite.config.ts web/tsconfig.json docs/functions.md
	cd web && npm run -s build

# The race detector needs a C compiler. make test has it only where it costs little: for the packages that need neither SQLite nor the parser of SQL.
RACE = CGO_ENABLED=1 go test -vet=off -race -short
LIGHT = $(addprefix ./internal/,budget/turns ingest/dedupe spill store/cache store/folder store/regions)

# With purego, the portable twins of the assembly kernels are checked under the code that uses them.
test: $(NODE_MODULES)
	cd web && npm run -s test
	go test -vet=off ./...
	go test -vet=off -tags purego ./internal/encoding ./internal/match ./internal/fragment
	@if command -v cc >/dev/null; then set -x; $(RACE) $(LIGHT); else echo 'no C compiler: the race detector was not run'; fi

# All that runs concurrently. It takes a quarter of an hour on two cores.
test-race:
	$(RACE) -timeout 30m $(foreach name,access budget catalog cli cluster ingest maintain node query server spill store,./internal/$(name)/...)

# Each fuzzer in turn. FUZZ, a regular expression, picks some by package and name. By default, shrinking inputs would take most of the time.
FUZZ_TIME = 5m

fuzz:
	grep -r --include '*_test.go' '^func Fuzz' internal | sed 's|/[^/]*:func | |; s|(.*||' | sort | grep -E -e '$(FUZZ)' | \
	while read -r package name; do go test -vet=off -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZ_TIME) -fuzzminimizetime 20x ./$$package || exit; done

SEEDS = 10000

simulate:
	go test -vet=off -timeout 0 -run Simulation ./internal/node/simulation -seeds $(SEEDS)

soak: build
	python3 bench/soak.py --varve bin/varve

# The built binary against real clients, and against a real PostgreSQL. The tests start the servers, on free ports.
POSTGRES = .tools/postgres/bin/psql
PROMETHEUS = .tools/prometheus/bin/prometheus
PSYCOPG = .tools/psycopg/installed
RSYSLOG = .tools/rsyslog/usr/sbin/rsyslogd
SEAWEEDFS = .tools/seaweedfs/bin/weed
DUCKDB = .tools/duckdb/bin/duckdb
JDBC_VERSION = 42.7.8
JDBC = .tools/jdbc/postgresql-$(JDBC_VERSION).jar
KAFKA = .tools/kafka/installed
JAVA = $(if $(and $(shell command -v javac),$(shell command -v mvn)),,.tools/java/bin/mvn)
WITH_JAVA = PATH="$$PATH:$(CURDIR)/.tools/java/bin"

SERVICES = $(POSTGRES) $(SEAWEEDFS) $(PSYCOPG) $(JAVA) $(JDBC) $(KAFKA) $(RSYSLOG) $(PROMETHEUS) $(DUCKDB)

test-integration: test-explorer $(SERVICES)
	$(WITH_JAVA) VARVE_TEST_JDBC=$(CURDIR)/$(JDBC) go test -vet=off -tags integration -count=1 -parallel 4 -timeout 20m ./integration

# The explorer in a real browser: CHROMIUM, or one on PATH, or else Debian's.
CHROMIUM ?= $(shell command -v chromium || command -v chromium-browser || command -v google-chrome || echo $(CURDIR)/.tools/chromium/chromium)
export CHROMIUM

test-explorer: build $(NODE_MODULES) $(filter $(CURDIR)/%,$(CHROMIUM))
	cd web && npm run -s test-browser

# All that lint and the tests install.
tools: $(LINT) $(PYTHON_LINT) $(SERVICES) $(filter $(CURDIR)/%,$(CHROMIUM))

# Real PostgreSQL, an S3 server and six nodes on loopback, until Ctrl-C.
cluster: build $(POSTGRES) $(SEAWEEDFS)
	python3 bench/local_cluster.py bin/varve

$(POSTGRES):
	micromamba create -q -y -p $(CURDIR)/.tools/postgres -c conda-forge postgresql=18

# Debian's packages, and those of their libraries that the machine lacks, are unpacked and not installed: no root, and no service.
# unpack takes a folder and packages.
APT = apt-get -qq -o Dir::State::Lists=$(CURDIR)/$1/apt/lists -o Dir::Cache=$(CURDIR)/$1/apt -o Debug::NoLocking=true
define unpack
mkdir -p $1/apt/lists/partial $1/apt/archives/partial
$(APT) update
$(APT) install --download-only --reinstall --no-install-recommends $2
for package in $1/apt/archives/*.deb; do dpkg -x $$package $1 || exit; done
rm -r $1/apt
endef

$(RSYSLOG):
	$(call unpack,.tools/rsyslog,rsyslog rsyslog-openssl rsyslog-elasticsearch)

$(CURDIR)/.tools/chromium/chromium:
	$(call unpack,.tools/chromium,chromium chromium-common fonts-dejavu-core)
	cp web/e2e/chromium.sh $@

$(SEAWEEDFS):
	micromamba create -q -y -p $(CURDIR)/.tools/seaweedfs -c conda-forge seaweedfs=4.18

$(PROMETHEUS):
	micromamba create -q -y -p $(CURDIR)/.tools/prometheus -c conda-forge prometheus=2.34.0

$(PSYCOPG):
	python3 -m venv $(@D)
	$(@D)/bin/pip install -q 'psycopg[binary]==3.3.11'
	touch $@

.tools/java/bin/mvn:
	micromamba create -q -y -p $(CURDIR)/.tools/java -c conda-forge openjdk=21 maven

$(JDBC): | $(JAVA)
	$(WITH_JAVA) mvn -q -B org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy \
		-Dartifact=org.postgresql:postgresql:$(JDBC_VERSION) -DoutputDirectory=$(@D)

# Kafka's broker is these jars.
$(KAFKA): integration/testdata/kafka.pom.xml | $(JAVA)
	rm -rf $(@D)
	$(WITH_JAVA) mvn -q -B -f $< org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
		-DincludeScope=runtime -DoutputDirectory=$(CURDIR)/$(@D)/libs
	touch $@

# golangci-lint includes go vet. Only these packages have files for one system or processor; make dist compiles the rest for each.
NATIVE = ./internal/budget ./internal/simd ./internal/store/folder

lint: $(LINT) $(PYTHON_LINT) $(PSYCOPG) $(NODE_MODULES)
	cd web && npm run -s lint
	GOOS=darwin GOARCH=arm64 go vet $(NATIVE)
	go mod tidy -diff
	$(LINT) run
	.tools/python/bin/ruff check --no-cache --config bench/pyproject.toml bench integration
	$(PYTHON_LINT) --cache-dir .tools/mypy --config-file bench/pyproject.toml --python-executable .tools/psycopg/bin/python bench integration

# A prebuilt linter is quicker to get, where there is a way to get one.
$(LINT):
	micromamba create -q -y -p $(CURDIR)/$(dir $(@D)) -c conda-forge golangci-lint=$(LINT_VERSION) 2>/dev/null || \
	GOBIN=$(CURDIR)/$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)

$(PYTHON_LINT):
	python3 -m venv .tools/python
	.tools/python/bin/pip install -q ruff==0.17.8 mypy==2.5.0

# The benchmarks take CORPUS, a folder of loghub's *_2k.log files. See docs/performance.md.
CLICKHOUSE = .tools/chdb/node_modules/@chdb/lib-linux-x64-gnu/libchdb.so
LOGS = .bench/logs.ndjson
CLIFFS = python3 bench/cliffs.py --varve bin/varve
corpus = $(or $(CORPUS),$(error set CORPUS to a folder of loghub's *_2k.log files))

bench: build $(LOGS) $(DUCKDB) $(CLICKHOUSE)
	python3 bench/bench.py $(LOGS) --json .bench/results.json --duckdb $(DUCKDB) --clickhouse $(CLICKHOUSE) --varve bin/varve

bench-cliffs: build .bench/genlogs .bench/genspans $(LOGS) $(CLICKHOUSE)
	$(CLIFFS) free-text "$$(go env GOROOT)/src" --clickhouse $(CLICKHOUSE)
	$(CLIFFS) small-requests $(LOGS)
	$(CLIFFS) scale .bench/genlogs "$(corpus)"
	$(CLIFFS) traces .bench/genspans

AGGREGATES = $(dir $(PSYCOPG))bin/python bench/aggregates.py --varve bin/varve

bench-aggregates: build $(LOGS) $(CLICKHOUSE) $(POSTGRES) $(PSYCOPG)
	$(AGGREGATES) updates --clickhouse $(CLICKHOUSE) --postgres $(dir $(POSTGRES))
	$(AGGREGATES) dashboard
	$(AGGREGATES) ingest $(LOGS)

bench-catalog: build $(POSTGRES) $(SEAWEEDFS)
	python3 bench/catalog.py tenants
	python3 bench/catalog.py fragments

bench-cluster: build $(LOGS) $(POSTGRES) $(SEAWEEDFS)
	python3 bench/cluster.py costs $(LOGS) --varve bin/varve
	python3 bench/cluster.py regions $(LOGS) --varve bin/varve

bench-isolation: build
	python3 bench/isolation.py --varve bin/varve

bench-kafka: build .bench/produce $(LOGS) $(POSTGRES) $(KAFKA)
	$(WITH_JAVA) python3 bench/kafka.py $(LOGS) --varve bin/varve --produce .bench/produce

.bench/produce: bench/produce/main.go
	go build -o $@ ./bench/produce

bench-explorer: build $(LOGS) $(NODE_MODULES) $(filter $(CURDIR)/%,$(CHROMIUM))
	node web/e2e/firstview.js bin/varve --load $(LOGS)

bench-latency: build $(LOGS) $(SEAWEEDFS)
	python3 bench/latency.py $(LOGS) --varve bin/varve

.bench/genspans: bench/genspans/main.go
	go build -o $@ ./bench/genspans

.bench/genlogs: bench/genlogs/main.go
	go build -o $@ ./bench/genlogs

$(LOGS): | .bench/genlogs
	.bench/genlogs -corpus "$(corpus)" -rows 5000000 > $@.part
	mv $@.part $@

$(DUCKDB):
	micromamba create -q -y -p $(CURDIR)/.tools/duckdb -c conda-forge duckdb-cli=1.5.1

$(CLICKHOUSE):
	npm install --prefix .tools/chdb chdb@3.4.0

clean:
	rm -rf bin dist .tools .bench web/node_modules web/static/built
