# Each target does its own set-up. All that they need is Go 1.26.

export CGO_ENABLED = 0
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo development)
LINT_VERSION = 2.12.2
LINT = .tools/golangci-lint-$(LINT_VERSION)/bin/golangci-lint

.PHONY: build run test lint clean

build:
	go build -trimpath -ldflags '-X github.com/varve-db/varve/internal/cli.version=$(VERSION)' -o bin/varve ./cmd/varve

run: build
	bin/varve serve --demo

# The race detector needs a C compiler, and is left out where there is none. The second
# line checks the portable twins of the assembly kernels under the code that uses them.
test:
	go test ./...
	go test -tags purego ./internal/encoding ./internal/match ./internal/fragment
	@if command -v cc >/dev/null; then set -x; CGO_ENABLED=1 go test -race -short ./...; \
	else echo 'no C compiler: the race detector was not run'; fi

lint: $(LINT)
	go vet ./...
	GOOS=darwin GOARCH=arm64 go vet ./...
	go mod tidy -diff
	$(LINT) run

# A prebuilt linter is quicker to get, where there is a way to get one.
$(LINT):
	micromamba create -q -y -p $(CURDIR)/$(dir $(@D)) -c conda-forge golangci-lint=$(LINT_VERSION) 2>/dev/null || \
	GOBIN=$(CURDIR)/$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)

clean:
	rm -rf bin .tools .bench
