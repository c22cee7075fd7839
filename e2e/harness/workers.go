package harness

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/e2e/harness/steer"
	"github.com/tideline/tideline/internal/api"
	"github.com/tideline/tideline/internal/testenv"
)

// Behaviour is how a worker acts.
type Behaviour = steer.Behaviour

// Workers steers the instances of one group. Each serves HTTP on $PORT: /healthz,
// /metrics, and any other path with its instance's name, after ?sleep=DURATION.
type Workers struct {
	// Command is the value of provider.process.command, in YAML.
	Command string
	t       testing.TB
	dir     string
}

// Workers builds the worker program, and makes a folder to steer it through.
func (s *Server) Workers() *Workers {
	s.t.Helper()
	dir, err := os.MkdirTemp(s.Dir, "workers")
	require.NoError(s.t, err)
	require.NoError(s.t, os.Mkdir(filepath.Join(dir, steer.Alive), 0o700))
	leash := flock.New(filepath.Join(dir, steer.Leash))
	require.NoError(s.t, leash.Lock())
	s.t.Cleanup(func() { _ = leash.Close() })
	command, err := json.Marshal([]string{testenv.Binary(s.t, "e2e/harness/worker"), dir})
	require.NoError(s.t, err)
	return &Workers{Command: string(command), t: s.t, dir: dir}
}

// Steer sets the behaviour of every worker, present and future, that has none of its own.
func (w *Workers) Steer(behaviour Behaviour) { w.write(steer.Everyone, behaviour) }

// SteerOne sets the behaviour of one process. The instance's next incarnation does not inherit it.
func (w *Workers) SteerOne(instance api.Instance, behaviour Behaviour) {
	w.write(instance.ID, behaviour)
}

func (w *Workers) write(name string, behaviour Behaviour) {
	data, err := json.Marshal(behaviour)
	require.NoError(w.t, err)
	require.NoError(w.t, renameio.WriteFile(filepath.Join(w.dir, name), data, 0o600))
}
