package e2e

import (
	"flag"
	"log"
	"testing"
)

// These tests mostly wait, so more of them run at once than there are cores, unless -parallel says otherwise.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "16"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}
