package libvirt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tideline/tideline/schemas"
)

// lostMark is the file by which the owner says that a silent host is gone, and
// its guests with it. That cannot be said in the group file, since instances go
// on being listed and deleted through the template that made them.
func (h *hypervisors) lostMark(host schemas.LibvirtHost) string {
	return filepath.Join(h.options.Dir, host.Name+".lost")
}

// excuse drops the error of a lost host that does not answer. A host that answers is no longer lost.
func (h *hypervisors) excuse(ctx context.Context, host schemas.LibvirtHost, err error) error {
	mark := h.lostMark(host)
	switch _, unmarked := os.Stat(mark); {
	case err == nil && unmarked == nil:
		return os.RemoveAll(mark)
	case !errors.Is(err, errUnreachable) || ctx.Err() != nil:
		return err
	case unmarked == nil:
		return nil
	case len(h.block.Hosts) > 1 && os.MkdirAll(h.options.Dir, 0o700) == nil:
		return fmt.Errorf("%w; to give its guests up: touch %s", err, mark)
	}
	return err
}
