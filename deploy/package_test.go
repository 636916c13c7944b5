//go:build deploy

package deploy_test

import (
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// unit is the text of a systemd unit.
type unit string

func (u unit) values(key string) (values []string) {
	for _, match := range regexp.MustCompile(`(?m)^`+key+`=-?(.*)`).FindAllStringSubmatch(string(u), -1) {
		values = append(values, match[1])
	}
	return values
}

// script returns shell that starts the service as systemd would: with copies of
// its credentials, its environment alone, and a user who has no account or privilege.
func (u unit) script() string {
	const credentials, dynamicUser = "/run/credentials/tidemark.service", "61184"
	lines := []string{"set -ae"}
	for _, credential := range u.values("LoadCredential") {
		name, path, _ := strings.Cut(credential, ":")
		lines = append(lines, "install -D -m 400 -o "+dynamicUser+" "+path+" "+credentials+"/"+name)
	}
	for _, variable := range u.values("Environment") {
		lines = append(lines, strings.ReplaceAll(variable, "%d", credentials))
	}
	return strings.Join(append(lines,
		". "+u.values("EnvironmentFile")[0],
		"echo $$ >/run/tidemark.pid",
		"exec setpriv --reuid="+dynamicUser+" --regid="+dynamicUser+
			" --clear-groups --no-new-privs --bounding-set=-all "+u.values("ExecStart")[0],
	), "\n")
}

func TestRelease(t *testing.T) {
	t.Parallel()
	dist := t.TempDir()
	run(t, "make", "-C", "..", "dist", "DIST="+dist, "VERSION=1.2.3", "PLATFORMS=linux/"+runtime.GOARCH)
	base := filepath.Join(dist, "tidemark_1.2.3_linux_"+runtime.GOARCH)

	t.Run("checksums", func(t *testing.T) {
		checked := run(t, "env", "-C", dist, "sha256sum", "--check", "SHA256SUMS")
		if strings.Count(checked, "OK") != 3 {
			t.Errorf("want an archive, a deb and an rpm:\n%s", checked)
		}
	})
	t.Run("unit", func(t *testing.T) {
		unpacked := t.TempDir()
		run(t, "tar", "-C", unpacked, "-xf", base+".tar.gz")
		path := write(t, strings.Replace(read(t, "systemd/tidemark.service"), "/usr/bin/", unpacked+"/tidemark/", 1))
		run(t, "mv", path, path+".service")
		if warnings := run(t, "systemd-analyze", "verify", path+".service"); warnings != "" {
			t.Error(warnings)
		}
		run(t, "systemd-analyze", "security", "--offline=true", "--threshold=15", path+".service")
	})
	t.Run("deb", func(t *testing.T) { testDeb(t, base+".deb") })
}

func testDeb(t *testing.T, deb string) {
	s := newDeployment(t)
	machine := s.start("machine", "--volume", deb+":/tidemark.deb:ro", debianImage, "sleep", "infinity")
	shell := func(script string) string {
		t.Helper()
		return run(t, "docker", "exec", machine, "bash", "-ec", script)
	}
	shell("dpkg --install /tidemark.deb")
	if version := shell("tidemark version"); !strings.HasPrefix(version, "tidemark 1.2.3,") {
		t.Errorf("the version is %q", version)
	}
	shell(". /usr/share/bash-completion/completions/tidemark; complete -p tidemark")
	if modes := shell("cd /etc/tidemark; stat -c %a credentials credentials/admin-token"); modes != "700\n600" {
		t.Errorf("the credentials have the modes %q", modes)
	}

	service := unit(shell("cat /usr/lib/systemd/system/tidemark.service"))
	shell("printf 'TIDEMARK_HORIZON_URL=" + containerHorizon +
		"\nTIDEMARK_START_CURSOR=oldest\nTIDEMARK_LISTEN=:9470\n' >>/etc/tidemark/tidemark.env")
	shell("touch /etc/tidemark/credentials/database-url")
	output, code := try(t, "docker", "exec", machine, "bash", "-c", service.script())
	if code != 2 || !slices.Contains(strings.Fields(service.values("RestartPreventExitStatus")[0]), "2") {
		t.Errorf("without a database URL it exits %d, want 2 and no restart:\n%s", code, output)
	}

	shell("echo " + containerDatabase + " >/etc/tidemark/credentials/database-url")
	run(t, "docker", "exec", "--detach", machine, "bash", "-c", "exec &>/proc/1/fd/1\n"+service.script())
	awaitHorizon(s.Fixture, s.horizon)
	shell("dpkg --install /tidemark.deb") // an upgrade must keep the token
	get(t, "http://"+address(t, machine, 9470)+"/api/v1/status", shell("cat /etc/tidemark/credentials/admin-token"))
	shell("pid=$(cat /run/tidemark.pid); kill $pid; tail --pid $pid -f /dev/null")
	wantChain(s.Fixture, 0)

	shell("dpkg --purge tidemark; test ! -e /etc/tidemark")
}
