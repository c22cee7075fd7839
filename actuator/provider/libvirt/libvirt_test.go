package libvirt

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/conformance"
	"github.com/tideline/tideline/actuator/provider/libvirt/libvirttest"
	"github.com/tideline/tideline/schemas"
)

// rig reaches one real daemon as the host "a". The host "dead" never answers.
type rig struct {
	*libvirttest.Daemon
	down atomic.Bool
	// writes, if positive, is how many more requests go through before the link breaks.
	writes atomic.Int32
}

type fragile struct {
	net.Conn
	rig *rig
}

func (f fragile) Write(data []byte) (int, error) {
	if f.rig.writes.Add(-1) == 0 {
		f.Close()
	}
	return f.Conn.Write(data)
}

func (r *rig) open(options provider.Options) (provider.Provider, error) {
	opened, err := Open(options)
	if err == nil {
		opened.(*hypervisors).dial = func(uri *url.URL) (net.Conn, error) {
			if r.down.Load() || uri.Host == "dead" {
				return nil, errors.New("no route")
			}
			conn, err := net.Dial("unix", r.Socket)
			return fragile{conn, r}, err
		}
	}
	return opened, err
}

func newBlock() *schemas.LibvirtProvider {
	return &schemas.LibvirtProvider{
		Image: libvirttest.Image, MemoryMiB: new(64), Emulate: true, UserNetwork: true,
		Hosts: []schemas.LibvirtHost{{Name: "a", URI: "qemu:///session"}},
	}
}

var deadHost = schemas.LibvirtHost{Name: "dead", URI: "qemu+ssh://dead/system"}

func (r *rig) provider(t *testing.T, dir string, change func(*schemas.LibvirtProvider)) *hypervisors {
	block := newBlock()
	if change != nil {
		change(block)
	}
	opened, err := r.open(provider.Options{Group: "web", Template: &schemas.Provider{Libvirt: block}, Dir: dir})
	require.NoError(t, err)
	return opened.(*hypervisors)
}

func request(name string) provider.CreateRequest {
	return provider.CreateRequest{
		Identity: provider.Identity{Name: name, Incarnation: "i1", Installation: "here"}, Template: "t1", Zone: "a",
		Agent: provider.Enrollment{Config: schemas.AgentConfig{Credential: schemas.Credential{URL: "tls://tideline.invalid"}}},
	}
}

func remove(t *testing.T, h *hypervisors, instances ...provider.Instance) {
	for _, instance := range instances {
		require.NoError(t, h.Delete(t.Context(), provider.DeleteRequest{Instance: instance}))
	}
}

func list(t *testing.T, h *hypervisors) []provider.Instance {
	listed, err := h.List(t.Context())
	require.NoError(t, err)
	return listed
}

func kindOf(err error) provider.Kind {
	kind, _ := provider.Classify(err)
	return kind
}

// TestOnARealDaemon shares one daemon, whose first look at QEMU is slow. Its guests have nothing to boot.
func TestOnARealDaemon(t *testing.T) {
	r := &rig{Daemon: libvirttest.Start(t)}
	run := func(name string, test func(*testing.T)) {
		t.Run(name, func(t *testing.T) {
			test(t)
			assert.Empty(t, r.Domains())
			assert.Equal(t, []string{libvirttest.Image}, r.Files())
		})
	}

	run("conformance", func(t *testing.T) {
		report := conformance.Run(t.Context(), conformance.Config{
			Open: r.open, Options: provider.Options{Template: &schemas.Provider{Libvirt: newBlock()}, Dir: t.TempDir()}, Grace: time.Nanosecond,
			BreakListing: func() func() { r.down.Store(true); return func() { r.down.Store(false) } },
		})
		require.NoError(t, report.Err())
	})

	run("a link that breaks at any point of a create leaves nothing unlisted", func(t *testing.T) {
		h := r.provider(t, t.TempDir(), nil)
		defer r.writes.Store(0)
		partial := 0
		for writes := int32(1); ; writes++ {
			r.writes.Store(writes)
			_, err := h.Create(t.Context(), request("web-a"))
			r.writes.Store(0)
			assert.Empty(t, kindOf(err))
			listed := list(t, h)
			if len(listed) == 1 && listed[0].Stopped {
				partial++
			}
			remove(t, h, listed...)
			require.Empty(t, r.Domains())
			require.Len(t, r.Files(), 1)
			if len(listed) == 1 && !listed[0].Stopped {
				break
			}
		}
		assert.Greater(t, partial, 4)
	})

	run("a guest outlives the daemon, and its remains are listed", func(t *testing.T) {
		h := r.provider(t, t.TempDir(), func(b *schemas.LibvirtProvider) { b.DiskGiB = new(2) })
		made, err := h.Create(t.Context(), request("web-a"))
		require.NoError(t, err)
		guest := labels{"web", made.Identity}
		for _, suffix := range []string{diskSuffix, seedSuffix} {
			info, err := os.Stat(filepath.Join(r.PoolDir, guest.volume(suffix)))
			require.NoError(t, err)
			assert.Equal(t, os.FileMode(0o600), info.Mode())
			assert.Less(t, info.Size(), int64(1<<20))
		}

		r.Kill()
		_, err = h.List(t.Context())
		assert.ErrorIs(t, err, errUnreachable)
		r.Run()
		assert.Equal(t, []provider.Instance{made}, list(t, h))

		r.KillGuest("web-a")
		require.Eventually(t, func() bool { return list(t, h)[0].Stopped }, time.Minute, 50*time.Millisecond)
		require.NoError(t, r.DomainUndefine(virt.Domain{Name: "web-a", UUID: virt.UUID(guest.uuid())}))
		listed := list(t, h)
		assert.Equal(t, []provider.Instance{{Identity: made.Identity, Zone: "a", Stopped: true, Detail: "only its volumes remain"}}, listed)
		remove(t, h, listed...)
	})

	run("a clone is nobody's, and its name is not taken over", func(t *testing.T) {
		h := r.provider(t, t.TempDir(), nil)
		clone, err := r.DomainDefineXML(`<domain type="qemu"><name>web-a</name><memory>65536</memory><os><type>hvm</type></os><metadata>
			<t:instance xmlns:t="` + namespace + `" group="web" name="web-a" incarnation="i1" installation="here"/></metadata></domain>`)
		require.NoError(t, err)
		assert.Empty(t, list(t, h))
		_, err = h.Create(t.Context(), request("web-a"))
		assert.ErrorContains(t, err, "already exists")
		remove(t, h, provider.Instance{Identity: request("web-a").Identity})
		require.NoError(t, r.DomainUndefine(clone))
	})

	run("parallel creates stop at the host's memory", func(t *testing.T) {
		h := r.provider(t, t.TempDir(), func(b *schemas.LibvirtProvider) { b.Hosts[0].MemoryMiB = new(150) })
		kinds := make([]provider.Kind, 4)
		var creates sync.WaitGroup
		for i := range kinds {
			creates.Go(func() { _, err := h.Create(t.Context(), request(fmt.Sprint("web-", i))); kinds[i] = kindOf(err) })
		}
		creates.Wait()
		assert.ElementsMatch(t, []provider.Kind{"", "", provider.SoldOut, provider.SoldOut}, kinds)
		remove(t, h, list(t, h)...)
	})

	run("a silent host keeps its guests until it is given up", func(t *testing.T) {
		dir := t.TempDir()
		both := r.provider(t, dir, func(b *schemas.LibvirtProvider) { b.Hosts = append(b.Hosts, deadHost) })
		assert.Equal(t, []string{"a", "dead"}, both.Traits().Zones)
		made, err := both.Create(t.Context(), request("web-a"))
		require.NoError(t, err)
		onDead := request("web-b")
		onDead.Zone = "dead"
		_, err = both.Create(t.Context(), onDead)
		assert.Equal(t, provider.SoldOut, kindOf(err))
		elsewhere := filepath.Join(r.PoolDir, labels{"web", onDead.Identity}.volume(diskSuffix))
		require.NoError(t, os.WriteFile(elsewhere, nil, 0o644))
		refreshPool := func() {
			absent := r.provider(t, t.TempDir(), func(b *schemas.LibvirtProvider) { b.Image = "absent" })
			require.ErrorContains(t, absent.Check(t.Context()), "has no volume")
		}
		refreshPool()
		require.Len(t, list(t, r.provider(t, t.TempDir(), nil)), 2)
		seen, err := both.List(t.Context())
		assert.ErrorContains(t, err, "libvirt host dead")
		var unseen *provider.Unseen
		require.ErrorAs(t, err, &unseen)
		assert.Equal(t, []string{"dead"}, unseen.Zones)
		assert.Equal(t, []provider.Instance{made}, seen, "a disk in a shared pool may be in use on the silent host")
		require.NoError(t, os.Remove(elsewhere))
		refreshPool()

		onDeadHost := provider.DeleteRequest{Instance: provider.Instance{Identity: onDead.Identity, Zone: "dead"}}
		assert.ErrorContains(t, both.Delete(t.Context(), onDeadHost), dir+"/dead.lost")

		for _, name := range []string{"a", "dead"} {
			require.NoError(t, os.WriteFile(dir+"/"+name+".lost", nil, 0o600))
		}
		assert.Equal(t, []provider.Instance{made}, list(t, both))
		assert.NoFileExists(t, dir+"/a.lost", "a host that answers is not lost")
		assert.NoError(t, both.Delete(t.Context(), onDeadHost))
		require.NoError(t, both.Delete(t.Context(), provider.DeleteRequest{Instance: made, Grace: time.Second}), "a guest that ignores the request is forced")
	})

	run("a template that cannot work says why", func(t *testing.T) {
		for want, change := range map[string]func(*schemas.LibvirtProvider){
			"has no volume absent":          func(b *schemas.LibvirtProvider) { b.Image = "absent" },
			"no storage pool tideline-fast": func(b *schemas.LibvirtProvider) { b.Pool = "tideline-fast" },
			"no network default":            func(b *schemas.LibvirtProvider) { b.UserNetwork = false },
			"userData: yaml":                func(b *schemas.LibvirtProvider) { b.UserData = "#cloud-config\n[" },
		} {
			h := r.provider(t, t.TempDir(), change)
			assert.ErrorContains(t, h.Check(t.Context()), want)
			_, err := h.Create(t.Context(), request("web-a"))
			assert.ErrorContains(t, err, want)
			assert.NotEmpty(t, kindOf(err))
		}
		require.NoError(t, os.WriteFile(r.PoolDir+"/copied-in", nil, 0o644))
		defer os.Remove(r.PoolDir + "/copied-in")
		unbootable := r.provider(t, t.TempDir(), func(b *schemas.LibvirtProvider) { b.Kernel = &schemas.LibvirtKernel{Image: "copied-in"} })
		_, err := unbootable.Create(t.Context(), request("web-a"))
		assert.ErrorContains(t, err, "start the guest")
		assert.Equal(t, provider.Invalid, kindOf(err))

		onLoopback := request("web-a")
		onLoopback.Agent.Config.URL = "nats://127.0.0.1:4222"
		_, err = unbootable.Create(t.Context(), onLoopback)
		assert.ErrorContains(t, err, "--advertise")
	})
}

func TestAHostThatNeverAnswersDoesNotHoldACall(t *testing.T) {
	opened, err := Open(provider.Options{Group: "web", Template: &schemas.Provider{Libvirt: newBlock()}, Dir: t.TempDir()})
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	opened.(*hypervisors).dial = func(*url.URL) (net.Conn, error) {
		near, far := net.Pipe()
		go func() { _, _ = far.Read(make([]byte, 1024)); cancel() }()
		return near, nil
	}
	_, err = opened.List(ctx)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestAGuestOnASharedPoolIsNotRemains(t *testing.T) {
	running := provider.Instance{Identity: request("web-a").Identity, ID: "id", Zone: "a"}
	volumes := provider.Instance{Identity: running.Identity, Zone: "b", Stopped: true}
	assert.Equal(t, []provider.Instance{running}, merge([]provider.Instance{volumes, running, volumes}))
}

func TestSSHGetsFixedArgumentsAndIsQuoted(t *testing.T) {
	bin := t.TempDir()
	require.NoError(t, os.WriteFile(bin+"/ssh", []byte("#!/bin/sh\necho \"$*\" >&2\n"), 0o755))
	t.Setenv("PATH", bin)
	_, _, err := connect(t.Context(), dialURI, "qemu+ssh://ops@kvm1:2222/system")
	assert.ErrorContains(t, err, "BatchMode=yes")
	assert.ErrorContains(t, err, "-p 2222 -l ops -- kvm1 virt-ssh-helper qemu:///system")
}

func TestAGroupFileCannotReachTheHost(t *testing.T) {
	changes := []func(*schemas.LibvirtProvider){
		func(b *schemas.LibvirtProvider) { b.Image = "/srv/other.img" },
		func(b *schemas.LibvirtProvider) { b.Image = "../other.img" },
		func(b *schemas.LibvirtProvider) { b.Image = labels{"db", request("db-a").Identity}.volume(diskSuffix) },
		func(b *schemas.LibvirtProvider) { b.Kernel = &schemas.LibvirtKernel{Image: "k", Initrd: "/srv/file"} },
		func(b *schemas.LibvirtProvider) { b.Pool = "default" },
		func(b *schemas.LibvirtProvider) { b.Hosts = append(b.Hosts, b.Hosts[0]) },
		func(b *schemas.LibvirtProvider) { b.Network = "default" },
	}
	for _, uri := range []string{
		"qemu+ext:///system?command=/bin/true", "qemu:///system?socket=/srv/other.sock", "qemu+ssh://h/system?keyfile=/srv/key",
		"qemu+ssh://-oOption=x/system", "qemu+ssh://-x@h/system", "qemu+ssh://u:hunter2@h/system", "qemu+ssh://h/system;true",
		"qemu+tcp://h/system", "test:///srv/file.xml", "lxc:///", "qemu:///embed", "qemu:///system\n",
	} {
		changes = append(changes, func(b *schemas.LibvirtProvider) { b.Hosts[0].URI = uri })
	}
	for _, change := range changes {
		block := newBlock()
		change(block)
		_, err := Open(provider.Options{Template: &schemas.Provider{Libvirt: block}})
		require.Error(t, err, "%+v", block)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestTextStaysTextInXML(t *testing.T) {
	const text = `a"/></cmdline><b c='&amp;'>`
	block := newBlock()
	block.Kernel = &schemas.LibvirtKernel{Args: text}
	parts, err := makePlan(block, site{Folder: text}, labels{"web", request("web-a").Identity}, text, 1)
	require.NoError(t, err)
	var domain struct {
		Args string `xml:"os>cmdline"`
	}
	require.NoError(t, xml.Unmarshal([]byte(parts.domain), &domain))
	assert.Equal(t, text, domain.Args)
	assert.NotContains(t, parts.domain, "<b ")
}

func TestOnlyTheGuestsOwnRoutableAddressesCount(t *testing.T) {
	found := usableAddresses([]virt.DomainInterface{
		{Name: "lo", Addrs: []virt.DomainIPAddr{{Addr: "127.0.0.1"}}},
		{Name: "docker0", Hwaddr: virt.OptString{"02:00"}, Addrs: []virt.DomainIPAddr{{Addr: "172.17.0.1"}}},
		{Name: "eth0", Hwaddr: virt.OptString{"52:AB"}, Addrs: []virt.DomainIPAddr{{Addr: "fe80::1"}, {Addr: "127.0.0.1"}, {Addr: "a; b"}, {Addr: "192.0.2.7"}}},
	}, "52:ab")
	assert.Equal(t, "[192.0.2.7]", fmt.Sprint(found))
}

func FuzzVolumeLabels(f *testing.F) {
	f.Add("tideline.web.web-a.i1.here.iso")
	f.Fuzz(func(t *testing.T, name string) {
		if guest, ok := volumeLabels(name); ok {
			assert.Contains(t, []string{guest.volume(diskSuffix), guest.volume(seedSuffix)}, name)
		}
	})
}
