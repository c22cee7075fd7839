package libvirt

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/kdomanski/iso9660"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloudinit"
	"github.com/tideline/tideline/internal/dial"
)

// makeSeed returns the file system that cloud-init's NoCloud data source reads.
func makeSeed(request provider.CreateRequest, own string) ([]byte, error) {
	if dial.LoopbackOnly(request.Agent.Config.URL) {
		return nil, invalid("a guest cannot reach the server at %s; start tideline serve with --listen and --advertise on an address that guests can dial", request.Agent.Config.URL)
	}
	userData, err := cloudinit.UserData(request.Agent, own)
	if err != nil {
		return nil, err
	}
	metaData := fmt.Sprintf("instance-id: %q\nlocal-hostname: %q\n", request.Name+"-"+request.Incarnation, request.Name)
	writer, err := iso9660.NewWriter()
	if err != nil {
		return nil, fmt.Errorf("make the seed: %w", err)
	}
	var image bytes.Buffer
	err = errors.Join(
		writer.AddFile(strings.NewReader(userData), "user-data"),
		writer.AddFile(strings.NewReader(metaData), "meta-data"),
		writer.WriteTo(&image, "cidata"),
		writer.Cleanup(),
	)
	if err != nil {
		return nil, fmt.Errorf("make the seed: %w", err)
	}
	return image.Bytes(), nil
}
