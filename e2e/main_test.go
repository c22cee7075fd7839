package e2e

import (
	"testing"

	"github.com/tideline/tideline/internal/testenv"
)

func TestMain(m *testing.M) { testenv.RunOverlapped(m) }
