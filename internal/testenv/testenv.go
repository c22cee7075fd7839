// Package testenv gives tests the real things that they run against: outside
// programs and Tideline's own binaries.
package testenv

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"
)

const module = "github.com/tideline/tideline"

// Missing skips a test that lacks something, or fails it where
// TIDELINE_TEST_REQUIRE_ALL is set, as it is in CI.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("TIDELINE_TEST_REQUIRE_ALL") != "" {
		t.Fatalf("this test needs %s", what)
	}
	t.Skipf("this test needs %s", what)
}

// Need returns the path of an outside program, or calls Missing.
func Need(t testing.TB, program string) string {
	t.Helper()
	for _, name := range []string{program, "/usr/sbin/" + program} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	Missing(t, program+" on PATH")
	return ""
}

var builds sync.Map // a command's name, to a function that builds it once

// Binary builds the command cmd/name, or the package at a path that has a
// slash, and returns the executable. All binaries of one checkout share a
// folder, so that every test package links each only once.
func Binary(t testing.TB, name string) string {
	t.Helper()
	path, err := Build(name)
	require.NoError(t, err)
	return path
}

// NATSServer is the name under which Binary builds the release of nats-server that the module depends on.
const NATSServer = "nats-server"

// Build is Binary outside a test.
func Build(name string) (string, error) {
	once, _ := builds.LoadOrStore(name, sync.OnceValues(func() (string, error) { return build(name) }))
	return once.(func() (string, error))()
}

func build(name string) (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the module: %w", err)
	}
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("tideline-test-%d-%.6x", os.Getuid(), sha256.Sum256(goMod)))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	pkg, path := module+"/"+name, filepath.Join(dir, filepath.Base(name))
	if name == NATSServer {
		pkg = "github.com/nats-io/nats-server/v2"
	} else if !strings.Contains(name, "/") {
		pkg = module + "/cmd/" + name
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	cmd := exec.Command("go", "build", "-ldflags=-w", "-o", path, pkg)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", pkg, err, out)
	}
	return path, nil
}
