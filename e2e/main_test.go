package e2e

import (
	"testing"

	"github.com/tideline/tideline/internal/testenv"
)

func TestMain(m *testing.M) { testenv.RunOverlapped(m) }

// These scale on real load, so their workers must get the CPU that they ask for.
// They end before the other tests, whose guests and browsers would starve them, begin.
func TestRealLoad(t *testing.T) {
	t.Run("TheDemoScalesOutAndBackIn", theDemoScalesOutAndBackIn)
	t.Run("AGroupGrowsWithCPUAndIsAdoptedAfterAKill", aGroupGrowsWithCPUAndIsAdoptedAfterAKill)
	t.Run("ALiveGroupAndItsSimulationAgreeOnSize", aLiveGroupAndItsSimulationAgreeOnSize)
	t.Run("BehindHAProxyScalingAndReloadsFailNoRequest", behindHAProxyScalingAndReloadsFailNoRequest)
}
