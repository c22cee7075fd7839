package libvirt

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/tideline/tideline/schemas"
)

// host is a hypervisor that may have guests of the group.
type host struct {
	schemas.LibvirtHost
	// former says that only an earlier template named it. It is listed until it
	// is empty, so that taking a host out of the file orphans nothing.
	former bool
}

// excuse drops the error of a former host that does not answer: taking a dead
// host out of the file is how an operator gives it up.
func (h host) excuse(ctx context.Context, err error) error {
	if h.former && errors.Is(err, errUnreachable) && ctx.Err() == nil {
		return nil
	}
	return err
}

// hosts returns the template's hosts, then the former ones.
func (h *hypervisors) hosts() ([]host, error) {
	var hosts []host
	for _, current := range h.block.Hypervisors() {
		hosts = append(hosts, host{LibvirtHost: current})
	}
	records, err := os.ReadDir(h.hostsDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, record := range records {
		if filepath.Ext(record.Name()) != ".json" {
			continue
		}
		path, former := filepath.Join(h.hostsDir(), record.Name()), host{former: true}
		data, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			err = json.Unmarshal(data, &former.LibvirtHost)
		}
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", path, err)
		}
		if !slices.ContainsFunc(hosts, func(known host) bool { return known.URI == former.URI }) {
			hosts = append(hosts, former)
		}
	}
	return hosts, nil
}

func (h *hypervisors) hostsDir() string { return filepath.Join(h.options.Dir, "libvirt-hosts") }

func (h *hypervisors) recordOf(host host) string {
	return filepath.Join(h.hostsDir(), fmt.Sprintf("%.8x.json", sha256.Sum256([]byte(host.URI))))
}

func (h *hypervisors) remember(host host) error {
	data, err := json.Marshal(host.LibvirtHost)
	if err == nil {
		err = os.MkdirAll(h.hostsDir(), 0o700)
	}
	if err != nil {
		return err
	}
	return renameio.WriteFile(h.recordOf(host), data, 0o600)
}

func (h *hypervisors) forget(host host) error { return os.RemoveAll(h.recordOf(host)) }
