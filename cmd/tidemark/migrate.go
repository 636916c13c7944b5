package main

import (
	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/migrations"
)

func (a *app) migrateCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "migrate",
		Short:   "Create or upgrade the tables",
		Long:    "Create or upgrade the tables. `run` does this too, and several processes may at once.",
		Example: "  tidemark migrate --database-url postgres://app@db/app",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			l, err := a.connect(command.Context(), createDatabase)
			if err != nil {
				return err
			}
			ran, err := l.Migrate(command.Context())
			if err != nil {
				return err
			}
			return a.report(map[string]int{"version": migrations.Latest(), "applied": ran}, func() {
				a.say("Schema %s is at version %d; migrations applied now: %d.", a.schema, migrations.Latest(), ran)
			})
		},
	}
}
