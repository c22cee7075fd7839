package schemas

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
)

// Provider is the template of a group's instances. Exactly one block is set.
// It never holds a secret: those come from the actuator's environment or files.
type Provider struct {
	Process *ProcessProvider `json:"process,omitzero"`
	Exec    *ExecProvider    `json:"exec,omitzero"`
	Libvirt *LibvirtProvider `json:"libvirt,omitzero"`
	Hetzner *HetznerProvider `json:"hetzner,omitzero"`
	GCE     *GCEProvider     `json:"gce,omitzero"`
	EC2     *EC2Provider     `json:"ec2,omitzero"`
}

// Kind is the name of the block that is set, or "" for none.
func (p *Provider) Kind() string {
	switch {
	case p == nil:
		return ""
	case p.Process != nil:
		return "process"
	case p.Exec != nil:
		return "exec"
	case p.Libvirt != nil:
		return "libvirt"
	case p.Hetzner != nil:
		return "hetzner"
	case p.GCE != nil:
		return "gce"
	case p.EC2 != nil:
		return "ec2"
	}
	return ""
}

// TemplateID is a short digest of the template, or "" for none. It is computed
// once, when a file is applied, and read from the log after that.
func (p *Provider) TemplateID() string {
	if p == nil {
		return ""
	}
	data, _ := json.Marshal(p) // plain data, which always encodes
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:4])
}
