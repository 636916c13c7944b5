# The daemon's configuration. deploy/tidemark.yaml explains the keys.
network: testnet
streams:
  - name: default
    projections: [transfers, contract_calls]
