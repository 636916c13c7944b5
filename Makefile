# A target followed by "## text" is listed by `make help`.

.DEFAULT_GOAL := help

GOLANGCI_LINT ?= $(or $(shell command -v golangci-lint),$(shell go env GOPATH)/bin/golangci-lint)

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

.PHONY: build
build: ## Build bin/tidemark
	CGO_ENABLED=0 go build -trimpath -o bin/tidemark ./cmd/tidemark

.PHONY: demo
demo: ## Run on an embedded Postgres and a simulated Horizon
	go run ./cmd/tidemark demo

.PHONY: test
test: ## Run every test, on real Postgres and with the race detector
	go test -race ./...

.PHONY: lint
lint: ## Run golangci-lint (version 2)
	$(GOLANGCI_LINT) run
