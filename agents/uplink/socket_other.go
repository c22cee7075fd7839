//go:build !linux

package uplink

import "syscall"

// limitUnacknowledged leaves it to pings to find a dead link.
func limitUnacknowledged(_, _ string, _ syscall.RawConn) error { return nil }
