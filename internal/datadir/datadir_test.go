package datadir_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/datadir"
	"github.com/tideline/tideline/schemas"
)

func open(t *testing.T, path string) *datadir.Dir {
	t.Helper()
	dir, err := datadir.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { _ = dir.Close() })
	return dir
}

func TestAFolderIsPrivateLockedAndKeepsItsIdentity(t *testing.T) {
	path := filepath.Join(t.TempDir(), "data")
	require.NoError(t, os.Mkdir(path, 0o755))
	first := open(t, path)
	require.NoError(t, first.KeepPort("bus", 1234))
	assert.Regexp(t, `^[a-z0-9]{16}$`, first.ID)
	for name, mode := range map[string]os.FileMode{"": 0o700, "installation.json": 0o600} {
		info, err := os.Stat(first.Path(name))
		require.NoError(t, err)
		assert.Equal(t, mode, info.Mode().Perm())
	}

	_, err := datadir.Open(path)
	require.ErrorIs(t, err, datadir.ErrLocked)

	require.NoError(t, first.Close())
	second := open(t, path)
	assert.Equal(t, first.Installation, second.Installation)
	port, err := second.Port("bus")
	require.NoError(t, err)
	assert.Equal(t, 1234, port)
	assert.NotEqual(t, first.Secret, open(t, t.TempDir()).Secret)
}

func TestAFolderThatOthersUseIsLeftAsItIs(t *testing.T) {
	path := t.TempDir()
	require.NoError(t, os.Chmod(path, 0o755))
	require.NoError(t, os.Mkdir(filepath.Join(path, "postgresql"), 0o700))
	_, err := datadir.Open(path)
	assert.ErrorContains(t, err, "holds other folders")
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o755), info.Mode().Perm())
}

func TestAnIdentityThatCannotBeReadIsNeverReplaced(t *testing.T) {
	for content, want := range map[string]string{
		`{"format": 2, "id": 7}`: "format version 2",
		`{"format": 1}`:          "lacks its format, id or secret",
		``:                       "is damaged",
	} {
		path := filepath.Join(t.TempDir(), "installation.json")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		_, err := datadir.Open(filepath.Dir(path))
		assert.ErrorContains(t, err, want)
		after, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, content, string(after))
	}

	path := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(path, datadir.StoreFolder), 0o700))
	_, err := datadir.Open(path)
	assert.ErrorContains(t, err, "has a log but no installation.json")
}

func TestTheOwnersPasswordIsGivenOnlyWhileAServerRuns(t *testing.T) {
	path, owner := t.TempDir(), schemas.Credential{URL: "nats://127.0.0.1:1", User: "owner", Password: "p"}
	_, err := datadir.OwnerCredential(path)
	require.ErrorIs(t, err, datadir.ErrNoServer)

	dir := open(t, path)
	require.NoError(t, dir.WriteJSON(datadir.OwnerFile, owner))
	got, err := datadir.OwnerCredential(path)
	require.NoError(t, err)
	assert.Equal(t, owner, got)

	require.NoError(t, dir.Close())
	_, err = datadir.OwnerCredential(path)
	assert.ErrorContains(t, err, "start one with: tideline serve --data "+path)
}

func TestTheDefaultFolder(t *testing.T) {
	t.Setenv("TIDELINE_DATA", "")
	t.Setenv("XDG_STATE_HOME", "relative")
	t.Setenv("HOME", "/home/u")
	assert.Equal(t, "/home/u/.local/state/tideline", datadir.Default())
	t.Setenv("XDG_STATE_HOME", "/state")
	assert.Equal(t, "/state/tideline", datadir.Default())
	t.Setenv("TIDELINE_DATA", "/data")
	assert.Equal(t, "/data", datadir.Default())
}
