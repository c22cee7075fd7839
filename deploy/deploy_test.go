package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloudinit"
	"github.com/tideline/tideline/internal/testenv"
	"github.com/tideline/tideline/schemas/groupfile"
)

func glob(t *testing.T, patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		found, err := filepath.Glob(pattern)
		require.NoError(t, err)
		require.NotEmpty(t, found, pattern)
		paths = append(paths, found...)
	}
	return paths
}

func TestExampleGroupsAreValid(t *testing.T) {
	for _, path := range glob(t, "examples/*.yaml", "examples/*/*.yaml") {
		group, err := groupfile.Load(path)
		if assert.NoError(t, err) && group.Provider.Kind() == "libvirt" {
			_, err = cloudinit.UserData(provider.Enrollment{}, group.Provider.Libvirt.UserData)
			assert.NoError(t, err, path)
		}
	}
}

func TestSystemdAcceptsTheUnits(t *testing.T) {
	analyze, dir := testenv.Need(t, "systemd-analyze"), t.TempDir()
	// verify wants the executables to exist.
	installed := strings.NewReplacer("/usr/bin/tideline-agent", "/bin/true", "/usr/bin/tideline", "/bin/true")
	for _, path := range glob(t, "systemd/*.service") {
		unit, err := os.ReadFile(path)
		require.NoError(t, err)
		path = filepath.Join(dir, filepath.Base(path))
		require.NoError(t, os.WriteFile(path, []byte(installed.Replace(string(unit))), 0o644))
		out, err := exec.Command(analyze, "verify", "--recursive-errors=no", path).CombinedOutput()
		assert.NoError(t, err, "%s", out)
		assert.NotContains(t, string(out), "tideline")
		out, err = exec.Command(analyze, "security", "--offline=yes", "--threshold=20", path).CombinedOutput()
		assert.NoError(t, err, "the exposure is above 2.0:\n%s", out)
	}
}

func TestShellcheckAcceptsTheScripts(t *testing.T) {
	install, err := cloudinit.InstallScript(provider.Enrollment{})
	require.NoError(t, err)
	cmd := exec.Command(testenv.Need(t, "shellcheck"), append(glob(t, "build.sh", "packages/*.postinstall", "packages/*.preremove"), "-")...)
	cmd.Stdin = strings.NewReader(install)
	out, err := cmd.CombinedOutput()
	assert.NoError(t, err, "%s", out)
}

func TestTheBuildRefusesWhatItCannotMake(t *testing.T) {
	for _, args := range [][]string{{"-a", "mips"}, {"-c", "absent"}, {"-f", "apk"}, {"-v", "latest"}} {
		out, err := exec.Command("./build.sh", append(args, "-o", t.TempDir())...).CombinedOutput()
		assert.EqualError(t, err, "exit status 2")
		assert.Contains(t, string(out), args[1])
	}
}
