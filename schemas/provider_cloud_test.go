package schemas

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCloudBlocksNameEachWrongField(t *testing.T) {
	type block interface{ Problems() []Problem }
	hetzner := func() block {
		return &HetznerProvider{ServerType: "cx23", Image: "debian-13", Locations: []string{"fsn1"}}
	}
	gce := func() block {
		return &GCEProvider{Project: "shop", InstanceTemplate: "web", Zones: []string{"europe-west1-b"}}
	}
	ec2 := func() block {
		return &EC2Provider{Region: "us-gov-west-1", LaunchTemplate: "web", Subnets: []string{"subnet-0a"}}
	}
	for _, tt := range []struct {
		valid  func() block
		change string
		paths  string
	}{
		{hetzner, `{"labels": {"example.com/team": "Shop_1", "empty": ""}}`, ""},
		{hetzner, `{"serverType": "", "image": " ", "locations": []}`, "serverType image locations"},
		{hetzner, `{"locations": ["fsn1", "fsn1-dc14", "fsn1"]}`, "locations[1] locations[2]"},
		{hetzner, `{"labels": {"a": "b c", "tideline-group": "x", "-": ""}}`, "labels.- labels.a labels.tideline-group"},
		{hetzner, `{"publicIPv4": false, "usePublicAddress": true}`, "publicIPv4 usePublicAddress"},
		{hetzner, `{"publicIPv4": false, "publicIPv6": false, "networks": ["n"], "firewalls": ["f"]}`, "firewalls"},
		{hetzner, `{"userData": "#!` + strings.Repeat("x", HetznerUserDataLimit+1) + `"}`, "userData"},
		{hetzner, `{"userData": "packages: [nginx]"}`, "userData"},
		{gce, `{"project": "example.com:shop", "labels": {"team": ""}}`, ""},
		{gce, `{"project": "", "instanceTemplate": "../web", "zones": ["europe-west1"]}`, "project instanceTemplate zones[0]"},
		{gce, `{"instanceTemplate": "regions/us-east1/instanceTemplates/web"}`, "zones[0]"},
		{gce, `{"instanceGroup": "Web", "labels": {"Team": "a", "b": "A"}}`, "instanceGroup labels.Team labels.b"},
		{ec2, `{"targetGroups": ["arn:aws:elasticloadbalancing:eu-west-1:123456789012:targetgroup/web/73e2d6bc24d8a067"]}`, ""},
		{ec2, `{"region": "eu-west-1a", "launchTemplateVersion": 0, "subnets": ["a"]}`, "region launchTemplateVersion subnets[0]"},
		{ec2, `{"instanceType": "large", "targetGroups": ["web"], "tags": {"aws:x": ""}}`, "instanceType targetGroups[0] tags.aws:x"},
	} {
		b := tt.valid()
		require.Empty(t, b.Problems())
		require.NoError(t, json.Unmarshal([]byte(tt.change), b))
		var paths []string
		for _, problem := range b.Problems() {
			paths = append(paths, problem.Path)
		}
		assert.Equal(t, tt.paths, strings.Join(paths, " "), "%.100s", tt.change)
	}
}

func TestGCETemplateIsNamedAsGcloudPrintsIt(t *testing.T) {
	for template, want := range map[string][3]string{
		"web":                                    {"shop", "", "web"},
		"global/instanceTemplates/web":           {"shop", "", "web"},
		"regions/us-east1/instanceTemplates/web": {"shop", "us-east1", "web"},
		"https://www.googleapis.com/compute/v1/projects/images/global/instanceTemplates/web": {"images", "", "web"},
	} {
		project, region, name := (&GCEProvider{Project: "shop", InstanceTemplate: template}).TemplatePath()
		assert.Equal(t, want, [3]string{project, region, name})
	}
}
