//go:build deploy

package deploy_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestAlertsFire(t *testing.T) {
	t.Parallel()
	run(t, "promtool", "check", "rules", "--lint-fatal", "monitoring/alerts.yaml")
	run(t, "promtool", "test", "rules", "monitoring/alerts_test.yaml")
}

func TestDashboardQueriesParse(t *testing.T) {
	t.Parallel()
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, query := range panelQueries(t) {
		rules += fmt.Sprintf("  - {record: panel%d, expr: %q}\n", i,
			strings.ReplaceAll(query, "$__rate_interval", "1m"))
	}
	run(t, "promtool", "check", "rules", write(t, rules))
}
