# What Tidemark reads and what it writes. Keep secrets out of this file: ${NAME}
# in a value is taken from the environment, or from the file that NAME_FILE names.
# `tidemark config check` tries a configuration and changes nothing.

network: testnet # or public, or a passphrase

streams:
  - name: default
    start: now # at the first start only; or oldest, or ledger:N

    # Endpoints, tried in order. The default is the network's public Horizon.
    # horizon: ["https://horizon.example/${HORIZON_KEY}"]

    # Unfiltered, the public network adds over two billion rows a year. This
    # keeps only the accounts given to `tidemark watch add`.
    # filter: {watched_accounts: true}

    projections: [transfers, contract_calls]
