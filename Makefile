export CGO_ENABLED = 0

LINT_VERSION = v2.15.0
LINT = $(CURDIR)/bin/golangci-lint-$(LINT_VERSION)

.PHONY: build demo test soak oracle lint bench generate

build:
	go build -o bin/pier ./cmd/pier

demo: build
	bin/pier demo

test:
	go test ./...

# The seeded search for faults.
SEEDS ?= 10000
FIRST ?= 1
soak:
	go test ./internal/sim/search -run 'Search$$' -v -timeout 0 -first $(FIRST) -seeds $(SEEDS)

# The tests that compare with DuckDB. They need a C compiler, as does bench.
oracle:
	cd bench && CGO_ENABLED=1 go test ./...

bench: build
	cd bench && CGO_ENABLED=1 go run . $(BENCH)

lint: $(LINT)
	go vet ./...
	$(LINT) run
	cd bench && CGO_ENABLED=1 go vet ./... && CGO_ENABLED=1 $(LINT) run

$(LINT):
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
	mv bin/golangci-lint $@

# Needs protoc and protoc-gen-go.
generate:
	go generate ./...
