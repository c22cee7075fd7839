package uplink

import (
	"errors"

	"github.com/rs/zerolog"
)

// Trouble logs the outcome of something that is tried every second, but only
// when it begins to fail and when it works again.
type Trouble struct {
	Log zerolog.Logger
	// Task names what is tried.
	Task    string
	failing bool
}

// Note takes the latest outcome. It passes over ErrOffline, which the Link has logged.
func (t *Trouble) Note(err error) {
	if errors.Is(err, ErrOffline) || t.failing == (err != nil) {
		return
	}
	if t.failing = err != nil; t.failing {
		t.Log.Warn().Err(err).Str("task", t.Task).Msg("failing; will keep trying")
	} else {
		t.Log.Info().Str("task", t.Task).Msg("working again")
	}
}
