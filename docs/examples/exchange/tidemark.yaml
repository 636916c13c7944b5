streams:
  - name: deposits
    horizon: ["${HORIZON_URL}"]
    filter: {watched_accounts: true}
    projections:
      - name: transfers
      - name: credits
        order: any
        apply_file: credits.sql
