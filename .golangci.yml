version: "2"

run:
  build-tags: [e2e]
  allow-serial-runners: true

linters:
  default: standard
  enable: [errorlint, gocognit, misspell, revive, unconvert, unparam]
  settings:
    gocognit:
      min-complexity: 30
    misspell:
      # The second is the typo that tests feed in.
      ignore-rules: [exportfs, compresion]
  exclusions:
    presets: [comments, std-error-handling]
    rules:
      # End-to-end tests read best in their framework's own words.
      - {path: ^test/e2e/, linters: [revive, staticcheck], text: dot.imports}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/zfs-operator/zfs-operator]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
