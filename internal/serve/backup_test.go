package serve

import (
	"archive/zip"
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/internal/backup"
	"github.com/tideline/tideline/internal/bus"
	"github.com/tideline/tideline/internal/datadir"
	"github.com/tideline/tideline/internal/group"
	"github.com/tideline/tideline/schemas"
)

// stopped is a data folder whose log has the events of the group web, the first an apply with a provider.
func stopped(t *testing.T, events ...schemas.Data) Config {
	config := Config{Data: t.TempDir()}
	require.NoError(t, start(t, config).Close())
	file := &schemas.Group{Name: "web", Provider: &schemas.Provider{Exec: &schemas.ExecProvider{Command: []string{"true"}}}}
	require.NoError(t, maintain(t.Context(), config, func(ctx context.Context, _ *Server, link link) error {
		log, err := bus.Open(ctx, link.conn)
		for _, data := range append([]schemas.Data{&schemas.Spec{Action: schemas.ActionApply, Revision: 1, Group: file}}, events...) {
			if err == nil {
				_, err = log.Append(ctx, schemas.Event{ID: "id", Group: "web", Data: data}, bus.Fence{})
			}
		}
		return err
	}))
	return config
}

func backUp(t *testing.T, config Config) []byte {
	var file bytes.Buffer
	_, err := Backup(t.Context(), config, nil, &file)
	require.NoError(t, err)
	return file.Bytes()
}

func save(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "backup.zip")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func maintain(ctx context.Context, config Config, work func(context.Context, *Server, link) error) error {
	folder, err := lockFolder(config)
	if err != nil {
		return err
	}
	defer folder.dir.Close()
	return folder.maintain(ctx, nil, work)
}

func foldOf(t *testing.T, config Config) *group.State {
	state := group.New("web")
	require.NoError(t, maintain(t.Context(), config, func(ctx context.Context, _ *Server, link link) error {
		log, err := bus.Open(ctx, link.conn)
		if err != nil {
			return err
		}
		return log.Read(ctx, bus.Query{}, func(m bus.Message) error { return state.Apply(m.Record()) })
	}))
	return state
}

func rezip(t *testing.T, content []byte, edit *strings.Replacer) []byte {
	in, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	require.NoError(t, err)
	var file bytes.Buffer
	out := zip.NewWriter(&file)
	for _, entry := range in.File {
		from, err := entry.Open()
		require.NoError(t, err)
		data, err := io.ReadAll(from)
		require.NoError(t, err)
		to, err := out.Create(edit.Replace(entry.Name))
		require.NoError(t, err)
		_, err = edit.WriteString(to, string(data))
		require.NoError(t, err)
	}
	require.NoError(t, out.Close())
	return file.Bytes()
}

func TestABadBackupIsRefusedBeforeAnythingIsWritten(t *testing.T) {
	t.Parallel()
	whole := backUp(t, stopped(t))
	refused := func(content []byte, why string) {
		data := filepath.Join(t.TempDir(), "data")
		_, err := Restore(t.Context(), Config{Data: data}, save(t, content))
		assert.ErrorContains(t, err, why)
		assert.NoDirExists(t, data)
	}
	for _, length := range []int{0, 10, len(whole) / 2, len(whole) - 1} {
		refused(whole[:length], "cut short")
	}
	flipped := bytes.Clone(whole)
	flipped[bytes.Index(whole, []byte("streams/TIDELINE"))+100] ^= 1
	refused(flipped, "damaged")
	refused(rezip(t, whole, strings.NewReplacer(`{"format":1,`, `{"format":2,`)), "run the newer Tideline")
	refused(rezip(t, whole, strings.NewReplacer("files/ports.json", "files/../ports.json")), "leads out of the data folder")
}

func TestRestoreOverwritesNothing(t *testing.T) {
	t.Parallel()
	config := stopped(t)
	path := save(t, backUp(t, config))
	_, err := Restore(t.Context(), config, path)
	assert.ErrorContains(t, err, "there is a log already")
	assert.Equal(t, 1, foldOf(t, config).Revision)
	_, err = Restore(t.Context(), stopped(t), path)
	assert.ErrorContains(t, err, "has another "+datadir.InstallationFile)
}

func TestARestoreThatWasCutShortIsNotServedAndCanBeRepeated(t *testing.T) {
	t.Parallel()
	path, config := save(t, backUp(t, stopped(t))), Config{Data: t.TempDir(), Network: Network{Listen: "127.0.0.1:0"}}
	archive, err := backup.Open(path)
	require.NoError(t, err)
	defer archive.Close()
	require.NoError(t, datadir.Seed(config.Data, archive.Files, []string{datadir.InstallationFile}))
	for _, begin := range []func(lockedFolder){
		func(f lockedFolder) {
			require.Error(t, f.dir.ReplaceStore(func(string) error { return assert.AnError }))
		},
		func(f lockedFolder) { require.NoError(t, f.putStreams(t.Context(), archive)) },
	} {
		folder, err := lockFolder(config)
		require.NoError(t, err)
		begin(folder)
		require.NoError(t, folder.dir.Close())
		_, err = Start(t.Context(), config)
		require.ErrorIs(t, err, bus.ErrRestoring)
	}
	_, err = Restore(t.Context(), config, path)
	require.NoError(t, err)
	assert.Equal(t, 1, foldOf(t, config).Restarts)
}

func TestRestoreCallsOffWhatTheBackupWasAboutToRemove(t *testing.T) {
	t.Parallel()
	running := &schemas.Instances{Changes: []schemas.Instance{
		{Name: "a", Incarnation: "i", State: schemas.Running}, {Name: "b", Incarnation: "j", State: schemas.Running},
	}}
	shrinking, deleting := Config{Data: t.TempDir()}, Config{Data: t.TempDir()}
	_, err := Restore(t.Context(), shrinking, save(t, backUp(t, stopped(t, running, &schemas.Decision{TargetSize: 1, Position: 2}))))
	require.NoError(t, err)
	assert.Equal(t, new(2), foldOf(t, shrinking).Request)

	restored, err := Restore(t.Context(), deleting, save(t, backUp(t, stopped(t, running, &schemas.Spec{Action: schemas.ActionDelete, Revision: 2}))))
	require.NoError(t, err)
	assert.Len(t, restored.Warnings, 1)
	assert.False(t, foldOf(t, deleting).Exists())
}

func TestWhatRootRestoresBelongsToTheFoldersOwner(t *testing.T) {
	t.Parallel()
	path, config := save(t, backUp(t, stopped(t))), Config{Data: t.TempDir()}
	if os.Chown(config.Data, 4321, 4321) != nil {
		t.Skip("only root can give a folder away")
	}
	_, err := Restore(t.Context(), config, path)
	require.NoError(t, err)
	for _, name := range []string{"lock", datadir.InstallationFile, datadir.StoreFolder + "/TIDELINE/streams/TIDELINE/meta.inf"} {
		var file syscall.Stat_t
		require.NoError(t, syscall.Stat(filepath.Join(config.Data, name), &file))
		assert.EqualValues(t, 4321, file.Uid, name)
	}
}
