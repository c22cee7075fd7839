// Command tideline-provider-gce is the provider for Google Compute Engine. The control plane
// runs it for each call, which keeps a large SDK out of the tideline executable.
package main

import (
	"github.com/tideline/tideline/actuator/provider/exec"
	"github.com/tideline/tideline/actuator/provider/gce"
)

func main() { exec.Serve(gce.Open) }
