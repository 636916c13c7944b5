package main

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/migrations"
)

// release is set by the linker in a release build.
var release string

func version() string {
	if build, ok := debug.ReadBuildInfo(); ok && release == "" {
		return build.Main.Version
	}
	return release
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  tidemark version --json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			result := struct {
				Version string `json:"version"`
				Schema  int    `json:"schema"`
				Go      string `json:"go"`
			}{version(), migrations.Latest(), runtime.Version()}
			return a.report(result, func() {
				a.say("tidemark %s, schema %d, %s", result.Version, result.Schema, result.Go)
			})
		},
	}
}
