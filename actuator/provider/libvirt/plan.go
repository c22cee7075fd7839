package libvirt

import (
	_ "embed"
	"encoding/xml"
	"strings"
	"text/template"

	"github.com/tideline/tideline/schemas"
)

//go:embed guest.xml.tmpl
var guestText string

var guestTemplates = template.Must(template.New("").Funcs(template.FuncMap{"x": escape}).Parse(guestText))

// plan is the XML of a guest's parts.
type plan struct{ domain, disk, seed string }

func makePlan(block *schemas.LibvirtProvider, at site, guest labels, templateID string, seedBytes int) (plan, error) {
	data := struct {
		site
		labels
		Block                                      *schemas.LibvirtProvider
		Namespace, UUID, MAC, Template, Disk, Seed string
		DiskBytes                                  uint64
		SeedBytes                                  int
	}{
		site: at, labels: guest, Block: block,
		Namespace: namespace, UUID: guest.uuid().String(), MAC: guest.mac(), Template: templateID,
		Disk: guest.volume(diskSuffix), DiskBytes: max(at.Image.Capacity, block.DiskBytes()),
		Seed: guest.volume(seedSuffix), SeedBytes: seedBytes,
	}
	var made plan
	for name, into := range map[string]*string{"domain": &made.domain, "disk": &made.disk, "seed": &made.seed} {
		var text strings.Builder
		if err := guestTemplates.ExecuteTemplate(&text, name, data); err != nil {
			return made, err
		}
		*into = text.String()
	}
	return made, nil
}

func escape(text string) (string, error) {
	var escaped strings.Builder
	err := xml.EscapeText(&escaped, []byte(text))
	return escaped.String(), err
}
