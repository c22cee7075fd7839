package testenv

import (
	"flag"
	"testing"
)

// RunOverlapped is the TestMain of tests that mostly wait. More of them run at
// once than there are cores, unless -parallel says otherwise.
func RunOverlapped(m *testing.M) {
	if err := flag.Set("test.parallel", "16"); err != nil {
		panic(err)
	}
	m.Run()
}
