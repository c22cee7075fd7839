// Command tideline-provider-ec2 is the provider for Amazon EC2. The control plane
// runs it for each call, which keeps a large SDK out of the tideline executable.
package main

import (
	"github.com/tideline/tideline/actuator/provider/ec2"
	"github.com/tideline/tideline/actuator/provider/exec"
)

func main() { exec.Serve(ec2.Open) }
