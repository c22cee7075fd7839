// Tideline keeps groups of VMs at the size that their load needs. This is its
// control plane and its command line.
package main

import (
	"os"
	_ "time/tzdata" // schedules name time zones, which a small host may lack

	"github.com/tideline/tideline/actuator/provider/process"
	"github.com/tideline/tideline/internal/cli"
)

func main() {
	process.RunIfSupervisor()
	os.Exit(cli.Main())
}
