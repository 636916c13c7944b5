package deploy_test

import (
	"slices"
	"testing"
)

// The official image's default for PGDATA depends on its version. Existing
// volumes have the cluster at their root.
func TestComposeKeepsTheClusterAtItsVolumesRootWithAnyImage(t *testing.T) {
	postgres := parse[struct {
		Services map[string]struct {
			Environment map[string]string
			Volumes     []string
		}
	}](t, read(t, "../docker-compose.yml")).Services["postgres"]
	if dir := postgres.Environment["PGDATA"]; !slices.Contains(postgres.Volumes, "postgres:"+dir) {
		t.Errorf("PGDATA is %q, and the volumes are %q", dir, postgres.Volumes)
	}
}

func TestARolloutWaitsAsLongAsAPodMayTakeToStart(t *testing.T) {
	type startupProbe struct {
		Delay    int `yaml:"initialDelaySeconds"`
		Period   int `yaml:"periodSeconds"`
		Failures int `yaml:"failureThreshold"`
	}
	type container struct {
		Startup startupProbe `yaml:"startupProbe"`
	}
	spec := parse[struct {
		Spec struct {
			Deadline int `yaml:"progressDeadlineSeconds"`
			MinReady int `yaml:"minReadySeconds"`
			Template struct {
				Spec struct{ Containers []container }
			}
		}
	}](t, read(t, "kubernetes/deployment.yaml")).Spec
	probe := spec.Template.Spec.Containers[0].Startup
	if start := probe.Delay + probe.Period*probe.Failures + spec.MinReady; spec.Deadline <= start {
		t.Errorf("the rollout's deadline is %d s, and a pod may take %d s", spec.Deadline, start)
	}
}
