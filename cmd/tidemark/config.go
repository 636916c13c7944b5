package main

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/listener"
)

func (a *app) configCommand() *cobra.Command {
	return parent("config", "Check the configuration", &cobra.Command{
		Use:   "check",
		Short: "Check the file, and try the database, each SQL projection and each endpoint",
		Long: "Check the file, and try the database, each SQL projection and each endpoint. It also says\n" +
			"whether this configuration could take over each stored stream. It never migrates.",
		Example: "  tidemark config check --config tidemark.yaml",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return a.checkConfig(command.Context()) },
	})
}

func (a *app) checkConfig(ctx context.Context) error {
	c, _, err := a.daemonConfig()
	if err != nil {
		return err
	}
	l, err := a.connectWith(ctx, createDatabase, c)
	if err != nil {
		return err
	}
	checks := slices.Insert(l.Check(ctx), 0, listener.Check{Subject: "configuration", Detail: "valid", OK: true})
	var rows [][]string
	var failures []error
	for _, check := range checks {
		verdict := "ok"
		if !check.OK {
			verdict, failures = "FAILED", append(failures, check.Err)
		}
		rows = append(rows, []string{verdict, check.Subject, check.Detail})
	}
	failures = append(failures, a.report(map[string][]listener.Check{"checks": checks}, func() { a.table(rows) }))
	return errors.Join(failures...)
}
