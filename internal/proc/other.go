//go:build !linux

package proc

import "time"

// Supported is nil where this package works.
func Supported() error { return ErrUnsupported }

// CPUTime knows of no process.
func CPUTime(int) (time.Duration, bool) { return 0, false }

// AdoptOrphans fails.
func AdoptOrphans() error { return ErrUnsupported }

// UnmapCode does nothing.
func UnmapCode() {}
