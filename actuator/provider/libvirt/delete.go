package libvirt

import (
	"context"
	"fmt"
	"time"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/tideline/tideline/actuator/provider/cloud"
)

// askAgain is the time between requests to shut down. A guest that is booting misses one.
const askAgain = 5 * time.Second

func (s *session) delete(ctx context.Context, guest labels, grace time.Duration) error {
	unlock, err := lock(ctx, guest)
	if err != nil {
		return err
	}
	defer unlock()
	return s.remove(ctx, guest, grace)
}

// remove undefines the domain last, so that a delete that is cut short leaves it listed.
func (s *session) remove(ctx context.Context, guest labels, grace time.Duration) error {
	domain, running, err := s.find(guest)
	if err != nil {
		return err
	}
	if running {
		if err := s.stop(ctx, guest, domain, grace); err != nil {
			return fmt.Errorf("stop %s: %w", guest.Name, err)
		}
	}
	if err := s.deleteVolumes(guest); err != nil || domain.Name == "" {
		return err
	}
	const everything = virt.DomainUndefineManagedSave | virt.DomainUndefineSnapshotsMetadata | virt.DomainUndefineCheckpointsMetadata | virt.DomainUndefineNvram
	if err := unless(s.DomainUndefineFlags(domain, everything), virt.ErrNoDomain); err != nil {
		return fmt.Errorf("undefine %s: %w", guest.Name, err)
	}
	return nil
}

func (s *session) stop(ctx context.Context, guest labels, domain virt.Domain, grace time.Duration) error {
	var asked time.Time
	for deadline := time.Now().Add(grace); time.Now().Before(deadline); {
		if time.Since(asked) >= askAgain {
			_ = s.DomainShutdown(domain) // a guest that cannot be asked is forced below
			asked = time.Now()
		}
		if err := cloud.Sleep(ctx, poll); err != nil {
			return err
		}
		if _, running, err := s.find(guest); err != nil || !running {
			return err
		}
	}
	// A guest that is off by now gives "operation invalid".
	return unless(s.DomainDestroy(domain), virt.ErrOperationInvalid, virt.ErrNoDomain)
}

// deleteVolumes goes by name, never by the domain's disks: someone may have attached one of their own.
func (s *session) deleteVolumes(guest labels) error {
	pools, err := s.pools()
	if err != nil {
		return err
	}
	for _, pool := range pools {
		for _, name := range []string{guest.volume(seedSuffix), guest.volume(diskSuffix)} {
			volume, err := s.StorageVolLookupByName(pool, name)
			if err == nil {
				err = s.StorageVolDelete(volume, 0)
			}
			if unless(err, virt.ErrNoStorageVol) != nil {
				return fmt.Errorf("delete the volume %s: %w", name, err)
			}
		}
	}
	return nil
}
