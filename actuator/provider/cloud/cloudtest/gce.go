package cloudtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/schemas"
)

// GCEToken is the only access token that the fake takes.
const GCEToken = "fake-google-token"

const (
	gceLinks    = "https://www.googleapis.com/compute/v1/projects/shop/"
	gceTemplate = `{"machineType": "e2-small", "labels": {"team": "shop"}, "disks": [{"boot": true, "autoDelete": true}],
		"networkInterfaces": [{"accessConfigs": [{"type": "ONE_TO_ONE_NAT"}]}]}`
)

type gce struct {
	*Cloud
	operations []gceOperation // by number, from 1
	byRequest  map[string]int
}

type gceOperation struct {
	due     time.Time
	status  int
	failure string
}

// GCE returns a fake of the Compute Engine project "shop".
func GCE() *Cloud {
	c := &Cloud{}
	c.api = &gce{Cloud: c, byRequest: map[string]int{}}
	return c
}

func (g *gce) zones() []string {
	return []string{"europe-west1-b", "europe-west1-c", "europe-west1-d"}
}

func (g *gce) block() *schemas.Provider {
	return &schemas.Provider{GCE: &schemas.GCEProvider{Project: "shop", InstanceTemplate: "web", Zones: g.zones(), InstanceGroup: "web"}}
}

// environment has a credential file that sends the client here for its token, and makes the fake the metadata server too.
func (g *gce) environment(t testing.TB, url string) []string {
	dir := t.TempDir()
	file := filepath.Join(dir, "credentials.json")
	credentials := `{"type": "external_account_authorized_user", "audience": "fake", "client_id": "fake", "client_secret": "fake",
		"refresh_token": "fake", "token_url": "` + url + `/token"}`
	require.NoError(t, os.WriteFile(file, []byte(credentials), 0o600))
	return []string{
		"CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE=" + url + "/compute/v1/", "GOOGLE_APPLICATION_CREDENTIALS=" + file,
		"GCE_METADATA_HOST=" + strings.TrimPrefix(url, "http://"), "GOOGLE_AUTH_TRUST_BOUNDARY_ENABLED=false",
	}
}

func gceError(status int, reason, message string) Reply {
	return jsonReply(status, object{"error": object{
		"code": status, "message": message, "errors": []object{{"domain": "global", "reason": reason, "message": message}},
	}})
}

func gceNotFound(resource string) Reply {
	return gceError(http.StatusNotFound, "notFound", "The resource '"+resource+"' was not found")
}

func (g *gce) throttled(request *http.Request) Reply {
	if request.URL.Path == "/token" {
		return g.answer(request, nil)
	}
	return gceError(http.StatusForbidden, "rateLimitExceeded", "Quota exceeded for quota metric 'Queries'")
}

func (g *gce) answer(request *http.Request, body []byte) Reply {
	if request.URL.Path == "/token" {
		return jsonReply(http.StatusOK, object{"access_token": GCEToken, "token_type": "Bearer", "expires_in": 3600})
	}
	if g.behaviour.Denied || request.Header.Get("Authorization") != "Bearer "+GCEToken {
		return gceError(http.StatusForbidden, "forbidden", "Required 'compute.instances.list' permission for 'projects/shop'")
	}
	query := request.URL.Query()
	if id := query.Get("requestId"); id != "" {
		if parsed, err := uuid.Parse(id); err != nil || parsed == uuid.Nil {
			return gceError(http.StatusBadRequest, "invalid", "Invalid value for field 'requestId'")
		}
		if earlier, ok := g.byRequest[id]; ok {
			return jsonReply(http.StatusOK, g.operation(earlier))
		}
	}
	resource := strings.TrimPrefix(request.URL.Path, "/compute/v1/")
	switch resource {
	case "projects/shop":
		return jsonReply(http.StatusOK, object{"commonInstanceMetadata": json.RawMessage(cmp.Or(g.behaviour.ProjectMetadata, "{}"))})
	case "projects/shop/global/instanceTemplates/web", "projects/shop/regions/europe-west1/instanceTemplates/web":
		return jsonReply(http.StatusOK, object{
			"name": "web", "selfLink": gceLinks + strings.TrimPrefix(resource, "projects/shop/"),
			"properties": json.RawMessage(cmp.Or(g.behaviour.Template, gceTemplate)),
		})
	case "projects/shop/aggregated/instances":
		return g.list(query)
	}
	inZone, ok := strings.CutPrefix(resource, "projects/shop/zones/")
	parts := append(strings.Split(inZone, "/"), "", "", "")
	zone, collection, name, verb := parts[0], parts[1], parts[2], parts[3]
	if ok && !slices.Contains(g.zones(), zone) {
		return gceError(http.StatusBadRequest, "invalid", "Invalid value for field 'zone': '"+zone+"'. Unknown zone.")
	}
	machine := g.named(zone, name)
	switch route := request.Method + " " + collection; {
	case !ok:
	case route == "POST instances":
		return g.insert(zone, query, body)
	case route == "GET instances" && machine != nil:
		return jsonReply(http.StatusOK, g.instance(machine))
	case route == "DELETE instances" && machine != nil:
		if machine.State == Booting || machine.State == Deleting {
			return gceError(http.StatusBadRequest, "resourceNotReady", "The resource '"+resource+"' is not ready")
		}
		machine.move(Deleting, Gone, g.behaviour.Shutdown)
		return g.start(query, gceOperation{due: machine.due})
	case route == "POST operations" && verb == "wait" && number(name) >= 1 && number(name) <= len(g.operations):
		return jsonReply(http.StatusOK, g.operation(number(name))) // at once, as an overloaded server may
	case route == "POST instanceGroups" && name == "web" && verb == "listInstances":
		var members []object
		for _, member := range g.where(func(m *Machine) bool { return m.Member && m.Zone == zone }) {
			members = append(members, object{"instance": g.instance(member)["selfLink"]})
		}
		return jsonReply(http.StatusOK, object{"items": members})
	case route == "POST instanceGroups" && name == "web":
		return g.changeMembers(zone, verb == "addInstances", query, body)
	case route == "GET instanceGroups" && name == "web", route == "GET machineTypes" && name == "e2-small":
		return jsonReply(http.StatusOK, object{"name": name})
	}
	return gceNotFound(resource)
}

func (g *gce) named(zone, nameOrID string) *Machine {
	for _, m := range g.machines {
		if m.Zone == zone && m.State != Gone && (m.Name == nameOrID || m.ID == number(nameOrID)) {
			return m
		}
	}
	return nil
}

func (g *gce) insert(zone string, query url.Values, body []byte) Reply {
	var vm struct {
		Name   string
		Labels map[string]string
	}
	switch err := json.Unmarshal(body, &vm); {
	case err != nil || !schemas.ValidName(vm.Name):
		return gceError(http.StatusBadRequest, "invalid", "Invalid value for field 'resource.name'")
	case !strings.HasSuffix(query.Get("sourceInstanceTemplate"), "/instanceTemplates/web"):
		return gceError(http.StatusBadRequest, "invalid", "Invalid value for field 'resource.machineType'")
	case g.overQuota():
		return g.start(query, gceOperation{status: http.StatusForbidden, failure: "QUOTA_EXCEEDED"})
	case g.named(zone, vm.Name) != nil:
		return gceError(http.StatusConflict, "alreadyExists", "The resource '"+vm.Name+"' already exists")
	}
	exhausted := gceOperation{status: http.StatusServiceUnavailable, failure: "ZONE_RESOURCE_POOL_EXHAUSTED"}
	if g.soldOut(zone) && !g.behaviour.FailLate {
		return g.start(query, exhausted)
	}
	machine := g.create(vm.Name, zone, vm.Labels, body)
	if machine.failed {
		exhausted.due = machine.due
		return g.start(query, exhausted)
	}
	return g.start(query, gceOperation{due: machine.due})
}

func (g *gce) changeMembers(zone string, add bool, query url.Values, body []byte) Reply {
	var members struct{ Instances []struct{ Instance string } }
	if err := json.Unmarshal(body, &members); err != nil || len(members.Instances) != 1 {
		return gceError(http.StatusBadRequest, "invalid", "Invalid value for field 'resource.instances'")
	}
	link := members.Instances[0].Instance
	machine := g.named(zone, path.Base(link))
	switch {
	case machine == nil || !strings.HasPrefix(link, gceLinks+"zones/"+zone+"/instances/"):
		return gceNotFound(link)
	case add && machine.Member:
		return gceError(http.StatusBadRequest, "memberAlreadyExists", "The resource '"+link+"' is already a member")
	case !add && !machine.Member:
		return gceError(http.StatusBadRequest, "memberNotFound", "The resource '"+link+"' is not a member")
	case !add:
		machine.drained = time.Now().Add(g.behaviour.Drain)
	}
	machine.Member = add
	return g.start(query, gceOperation{due: machine.drained})
}

// start always shows the new operation as running.
func (g *gce) start(query url.Values, operation gceOperation) Reply {
	g.operations = append(g.operations, operation)
	if id := query.Get("requestId"); id != "" {
		g.byRequest[id] = len(g.operations)
	}
	return changed(jsonReply(http.StatusOK, object{"name": fmt.Sprint(len(g.operations)), "status": "RUNNING"}))
}

func (g *gce) operation(n int) object {
	operation, shown := g.operations[n-1], object{"name": fmt.Sprint(n), "status": "DONE"}
	if time.Now().Before(operation.due) {
		shown["status"] = "RUNNING"
	} else if operation.failure != "" {
		shown["httpErrorStatusCode"] = operation.status
		shown["error"] = object{"errors": []object{{"code": operation.failure, "message": "The operation could not be completed."}}}
	}
	return shown
}

var labelFilter = regexp.MustCompile(`^labels\.([-a-z]+) = "([-a-z0-9]*)"$`)

func (g *gce) list(query url.Values) Reply {
	filter := labelFilter.FindStringSubmatch(query.Get("filter"))
	if filter == nil {
		return gceError(http.StatusBadRequest, "invalid", "Invalid list filter expression.")
	}
	machines, next := pageAfter(g.where(func(m *Machine) bool {
		return m.State != Gone && !g.lagging(m) && m.Labels[filter[1]] == filter[2] && !slices.Contains(g.behaviour.Unreachable, m.Zone)
	}), number(query.Get("pageToken")), g.pageSize(500))
	byZone := map[string][]object{}
	for _, machine := range machines {
		byZone[machine.Zone] = append(byZone[machine.Zone], g.instance(machine))
	}
	items, unreachables := object{}, []string{}
	for _, zone := range g.zones() {
		items["zones/"+zone] = object{"warning": object{"code": "NO_RESULTS_ON_PAGE"}}
		if len(byZone[zone]) > 0 {
			items["zones/"+zone] = object{"instances": byZone[zone]}
		}
	}
	for _, zone := range g.behaviour.Unreachable {
		items["zones/"+zone], unreachables = object{"warning": object{"code": "UNREACHABLE"}}, append(unreachables, "zones/"+zone)
	}
	page := object{"kind": "compute#instanceAggregatedList", "items": items, "unreachables": unreachables}
	if next != 0 {
		page["nextPageToken"] = fmt.Sprint(next)
	}
	return jsonReply(http.StatusOK, page)
}

func (g *gce) instance(machine *Machine) object {
	status := map[State]string{Booting: "STAGING", Running: "RUNNING", Stopping: "STOPPING", Off: "TERMINATED", Deleting: "STOPPING"}
	return object{
		"id": fmt.Sprint(machine.ID), "name": machine.Name, "status": status[machine.State], "labels": machine.Labels,
		"zone": gceLinks + "zones/" + machine.Zone, "selfLink": gceLinks + "zones/" + machine.Zone + "/instances/" + machine.Name,
		"networkInterfaces": []object{{"networkIP": machine.address(), "accessConfigs": []object{{"natIP": machine.publicAddress()}}}},
	}
}
