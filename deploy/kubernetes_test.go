//go:build deploy

package deploy_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

type probe struct {
	Get struct{ Path string } `yaml:"httpGet"`
}

type pod struct {
	Security struct {
		User int `yaml:"runAsUser"`
	} `yaml:"securityContext"`
	Containers []struct {
		Args  []string
		Env   []struct{ Name, Value string }
		Ports []struct {
			Number int `yaml:"containerPort"`
		}
		Mounts []struct {
			Name string
			Path string `yaml:"mountPath"`
		} `yaml:"volumeMounts"`
		Resources struct{ Limits struct{ Memory string } }
		Startup   probe `yaml:"startupProbe"`
		Readiness probe `yaml:"readinessProbe"`
		Liveness  probe `yaml:"livenessProbe"`
	}
}

// This runs the Deployment's container as a kubelet would. kubernetes/check
// holds the manifests against Kubernetes's types and its restricted standard.
func TestPodIngestsAndServesThroughAStall(t *testing.T) {
	t.Parallel()
	s := newDeployment(t)
	spec := parse[struct {
		Spec struct{ Template struct{ Spec pod } }
	}](t, read(t, "kubernetes/deployment.yaml")).Spec.Template.Spec
	c := spec.Containers[0]
	const token = "an-admin-token-of-some-length"
	volumes := map[string]map[string]string{
		"config":  {"tidemark.yaml": read(t, "kubernetes/tidemark.yaml")},
		"secrets": {"database-url": containerDatabase, "admin-token": token},
	}

	args := []string{
		"--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges", fmt.Sprint("--user=", spec.Security.User),
		"--memory=" + strings.TrimSuffix(c.Resources.Limits.Memory, "i"),
		"--env=TIDEMARK_HORIZON_URL=" + containerHorizon, "--env=TIDEMARK_START_CURSOR=oldest",
	}
	for _, variable := range c.Env {
		args = append(args, "--env="+variable.Name+"="+variable.Value)
	}
	for _, mount := range c.Mounts {
		for name, text := range volumes[mount.Name] {
			args = append(args, fmt.Sprintf("--volume=%s:%s/%s:ro", write(t, text), mount.Path, name))
		}
	}
	container := s.start("pod", append(append(args, daemonImage), c.Args...)...)
	url := "http://" + address(t, container, c.Ports[0].Number)
	awaitOK(s.Fixture, url+c.Startup.Get.Path)
	awaitHorizon(s.Fixture, s.horizon)

	run(t, "docker", "stop", s.horizon)
	s.Await("the stall to show", func() bool {
		status, _ := request(t, url+"/readyz", "", "")
		return status == http.StatusServiceUnavailable
	})
	for _, path := range []string{c.Readiness.Get.Path, c.Liveness.Get.Path, "/api/v1/status"} {
		get(t, url+path, token)
	}
	run(t, "docker", "stop", container)
	wantChain(s.Fixture, 0)
}
