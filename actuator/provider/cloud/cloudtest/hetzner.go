package cloudtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/tideline/tideline/schemas"
)

// HetznerToken is the only token that the fake takes.
const HetznerToken = "fake-hetzner-token"

const (
	hetznerNetwork  = 7
	hetznerBalancer = 9
	// balancerLock is how long some changes of targets lock the load balancer.
	balancerLock = 20 * time.Millisecond
)

type hetzner struct {
	*Cloud
	limit    *rate.Limiter
	actions  []hetznerAction // by id, from 1
	unlocked time.Time
}

type hetznerAction struct {
	command string
	due     time.Time
	failure string
}

// Hetzner returns a fake Hetzner Cloud project, with the real limit of 3,600 requests an hour.
func Hetzner() *Cloud {
	c := &Cloud{}
	c.api = &hetzner{Cloud: c, limit: rate.NewLimiter(1, 3600)}
	return c
}

func (h *hetzner) zones() []string { return []string{"fsn1", "nbg1", "hel1"} }

func (h *hetzner) block() *schemas.Provider {
	return &schemas.Provider{Hetzner: &schemas.HetznerProvider{
		ServerType: "cx23", Image: "debian-13", Locations: h.zones(),
		Networks: []string{"backend"}, Firewalls: []string{"web"}, SSHKeys: []string{"ops"}, LoadBalancer: "web",
	}}
}

func (h *hetzner) environment(_ testing.TB, url string) []string {
	return []string{"HCLOUD_ENDPOINT=" + url + "/v1", "HCLOUD_TOKEN=" + HetznerToken, "HCLOUD_TOKEN_FILE="}
}

func hetznerError(status int, code, message string) Reply {
	return jsonReply(status, object{"error": object{"code": code, "message": message, "details": nil}})
}

func hetznerInvalid(field, message string) Reply {
	return jsonReply(http.StatusUnprocessableEntity, object{"error": object{
		"code": "invalid_input", "message": "invalid input in field '" + field + "'",
		"details": object{"fields": []object{{"name": field, "messages": []string{message}}}},
	}})
}

func (h *hetzner) throttled(*http.Request) Reply {
	whole := time.Now().Add(time.Second)
	if h.limit.Tokens() < 1 {
		whole = time.Now().Add(time.Hour)
	}
	reply := hetznerError(http.StatusTooManyRequests, "rate_limit_exceeded", "limit of 3600 requests per hour reached")
	reply.Header = map[string]string{"RateLimit-Limit": "3600", "RateLimit-Remaining": "0", "RateLimit-Reset": fmt.Sprint(whole.Unix())}
	return reply
}

func (h *hetzner) answer(request *http.Request, body []byte) Reply {
	if h.behaviour.Denied || request.Header.Get("Authorization") != "Bearer "+HetznerToken {
		return hetznerError(http.StatusUnauthorized, "unauthorized", "unable to authenticate")
	}
	if !h.limit.Allow() {
		return h.throttled(request)
	}
	query := request.URL.Query()
	path := append(strings.Split(strings.TrimPrefix(request.URL.Path, "/v1/"), "/"), "", "", "")
	resource, id, action := path[0], number(path[1]), path[3]
	machine := h.byID(id)
	switch route := request.Method + " " + resource; {
	case route == "POST servers" && id == 0:
		return h.createServer(body)
	case route == "GET servers" && id == 0:
		return h.listServers(query)
	case route == "GET actions":
		return h.listActions(query["id"])
	case resource == "servers" && machine != nil && machine.State != Gone:
		return h.useServer(machine, request.Method, action)
	case route == "POST load_balancers" && id == hetznerBalancer:
		return h.changeTargets(action, body)
	case request.Method == http.MethodGet && id == 0:
		found := slices.DeleteFunc(h.catalogue(resource), func(o object) bool {
			return o["name"] != query.Get("name") || (query.Has("architecture") && o["architecture"] != query.Get("architecture"))
		})
		return jsonReply(http.StatusOK, object{resource: found})
	case request.Method == http.MethodGet:
		for _, o := range h.catalogue(resource) {
			if o["id"] == id {
				return jsonReply(http.StatusOK, object{strings.TrimSuffix(resource, "s"): o})
			}
		}
	}
	return hetznerError(http.StatusNotFound, "not_found", resource+" not found")
}

func (h *hetzner) catalogue(resource string) []object {
	locations := []object{{"id": 1, "name": "fsn1"}, {"id": 2, "name": "nbg1"}, {"id": 3, "name": "hel1"}}
	var targets []object
	for _, machine := range h.where(func(m *Machine) bool { return m.Member }) {
		targets = append(targets, object{"type": "server", "server": object{"id": machine.ID}, "use_private_ip": true})
	}
	return map[string][]object{
		"server_types": {
			{"id": 1, "name": "cx23", "architecture": "x86", "locations": locations},
			{"id": 2, "name": "cax11", "architecture": "arm", "locations": locations[:1]},
		},
		"images": {
			{"id": 3, "name": "debian-13", "architecture": "x86"},
			{"id": 4, "name": "debian-13", "architecture": "arm"},
			{"id": 5, "name": nil, "type": "snapshot", "architecture": "x86"},
		},
		"ssh_keys":  {{"id": 6, "name": "ops"}},
		"networks":  {{"id": hetznerNetwork, "name": "backend", "ip_range": "10.0.0.0/16"}},
		"firewalls": {{"id": 8, "name": "web"}},
		"load_balancers": {{
			"id": hetznerBalancer, "name": "web", "targets": targets,
			"private_net": []object{{"network": hetznerNetwork, "ip": "10.0.0.2"}},
		}},
	}[resource]
}

type hetznerOrder struct {
	Name     string
	Location string
	UserData string `json:"user_data"`
	Labels   map[string]string
	Networks []int
}

var hostname = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)

func (h *hetzner) createServer(body []byte) Reply {
	var order hetznerOrder
	switch err := json.Unmarshal(body, &order); {
	case err != nil:
		return hetznerError(http.StatusBadRequest, "json_error", err.Error())
	case !hostname.MatchString(order.Name):
		return hetznerInvalid("name", "is not a valid hostname")
	case len(order.UserData) > 32<<10:
		return hetznerInvalid("user_data", "Length must be between 0 and 32768.")
	case !slices.Contains(h.zones(), order.Location):
		return hetznerInvalid("location", "unknown location")
	// The order of these three is not documented. This one is the hardest on a repeated create.
	case h.overQuota():
		return hetznerError(http.StatusForbidden, "resource_limit_exceeded", "server limit reached")
	case h.soldOut(order.Location) && !h.behaviour.FailLate:
		return hetznerError(http.StatusPreconditionFailed, "resource_unavailable", "error during placement")
	case len(h.where(func(m *Machine) bool { return m.Name == order.Name && m.State != Gone })) > 0:
		return hetznerError(http.StatusConflict, "uniqueness_error", "server name is already used")
	}
	machine, failure := h.create(order.Name, order.Location, order.Labels, body), ""
	machine.networked = slices.Contains(order.Networks, hetznerNetwork)
	if machine.failed {
		failure = "resource_unavailable"
	}
	return changed(jsonReply(http.StatusCreated, object{
		"server":       h.server(machine),
		"action":       h.start("create_server", h.behaviour.Boot, failure),
		"next_actions": []object{h.start("start_server", h.behaviour.Boot, failure)},
	}))
}

func (h *hetzner) useServer(machine *Machine, method, action string) Reply {
	locked := machine.State == Booting || machine.State == Deleting
	switch {
	case method == http.MethodGet:
		return jsonReply(http.StatusOK, object{"server": h.server(machine)})
	case locked:
		return hetznerError(http.StatusLocked, "locked", "server is locked")
	case method == http.MethodDelete && machine.Protected:
		return hetznerError(http.StatusLocked, "protected", "server is protected")
	case method == http.MethodDelete:
		const takes = 100 * time.Millisecond
		machine.Forced = machine.State != Off
		machine.move(Deleting, Gone, takes)
		return changed(jsonReply(http.StatusOK, object{"action": h.start("delete_server", takes, "")}))
	case action == "shutdown" && machine.State == Running:
		machine.move(Stopping, Off, h.behaviour.Shutdown)
	case action == "poweron":
		machine.move(Booting, Running, h.behaviour.Boot)
	}
	return changed(jsonReply(http.StatusCreated, object{"action": h.start(action, 0, "")}))
}

var selector = regexp.MustCompile(`^([-a-z]+)(?: in \(([a-z0-9,]+)\))?$`)

// listServers pages by offset, so that a delete between two pages moves the rest.
func (h *hetzner) listServers(query url.Values) Reply {
	parts := selector.FindStringSubmatch(query.Get("label_selector"))
	if parts == nil && query.Has("label_selector") {
		return hetznerInvalid("label_selector", "malformed label selector")
	}
	var values []string
	if parts != nil {
		values = strings.Split(parts[2], ",")
	}
	machines := h.where(func(m *Machine) bool {
		if parts == nil {
			return m.State != Gone && (!query.Has("name") || m.Name == query.Get("name"))
		}
		value, labelled := m.Labels[parts[1]]
		return m.State != Gone && labelled && !h.lagging(m) && (parts[2] == "" || slices.Contains(values, value))
	})
	page, size := max(1, number(query.Get("page"))), h.pageSize(min(cmp.Or(number(query.Get("per_page")), 25), 50))
	last := max(1, (len(machines)+size-1)/size)
	pagination := object{"page": page, "per_page": size, "last_page": last, "total_entries": len(machines), "next_page": nil}
	if page < last {
		pagination["next_page"] = page + 1
	}
	servers := []json.RawMessage{}
	for _, machine := range machines[min((page-1)*size, len(machines)):min(page*size, len(machines))] {
		servers = append(servers, h.server(machine))
	}
	return jsonReply(http.StatusOK, object{"servers": servers, "meta": object{"pagination": pagination}})
}

// A server is off for part of its create, and reads as running until its guest has shut down.
var hetznerStates = map[State]string{Booting: "off", Running: "running", Stopping: "running", Off: "off", Deleting: "deleting"}

// server is printed, since encoding maps would take a third of the time of a test with many listings.
func (h *hetzner) server(machine *Machine) json.RawMessage {
	var private string
	if machine.networked && machine.State != Booting {
		private = fmt.Sprintf(`{"network":%d,"ip":%q}`, hetznerNetwork, machine.address())
	}
	labels := make([]string, 0, len(machine.Labels))
	for key, value := range machine.Labels {
		labels = append(labels, `"`+key+`":"`+value+`"`) // Hetzner's labels have nothing to escape
	}
	return fmt.Appendf(nil, `{"id":%d,"name":%q,"status":%q,"labels":{%s},"locked":%t,"created":%q,"location":{"name":%q},`+
		`"protection":{"delete":%t},"public_net":{"ipv4":{"ip":%q},"ipv6":null},"private_net":[%s]}`,
		machine.ID, machine.Name, hetznerStates[machine.State], strings.Join(labels, ","), machine.State == Booting || machine.State == Deleting,
		machine.created.UTC().Format(time.RFC3339), machine.Zone, machine.Protected, machine.publicAddress(), private)
}

func (h *hetzner) changeTargets(action string, body []byte) Reply {
	var target struct {
		Server       struct{ ID int }
		UsePrivateIP bool `json:"use_private_ip"`
	}
	if err := json.Unmarshal(body, &target); err != nil {
		return hetznerError(http.StatusBadRequest, "json_error", err.Error())
	}
	machine, add := h.byID(target.Server.ID), action == "add_target"
	switch {
	case time.Now().Before(h.unlocked):
		return hetznerError(http.StatusLocked, "locked", "load balancer is locked")
	case machine == nil || machine.State == Gone:
		return hetznerError(http.StatusNotFound, "not_found", "server not found")
	case add && machine.Member:
		return hetznerError(http.StatusConflict, "target_already_defined", "target already defined")
	case add && target.UsePrivateIP && !machine.networked:
		return hetznerError(http.StatusUnprocessableEntity, "server_not_attached_to_network", "server is not attached to the network")
	case !add && !machine.Member:
		return hetznerInvalid("server", "target not found")
	}
	if machine.Member = add; machine.ID%8 == 0 {
		h.unlocked = time.Now().Add(balancerLock)
	}
	return changed(jsonReply(http.StatusCreated, object{"action": h.start(action, balancerLock, "")}))
}

// start always shows the new action as running.
func (h *hetzner) start(command string, takes time.Duration, failure string) object {
	h.actions = append(h.actions, hetznerAction{command, time.Now().Add(takes), failure})
	return object{"id": len(h.actions), "command": command, "status": "running"}
}

func (h *hetzner) listActions(ids []string) Reply {
	if len(ids) == 0 {
		return hetznerError(http.StatusGone, "deprecated_api_endpoint", "listing actions needs ids")
	}
	actions := []object{}
	for _, text := range ids {
		id := number(text)
		if id < 1 || id > len(h.actions) {
			continue
		}
		action := h.actions[id-1]
		shown := object{"id": id, "command": action.command, "status": "success"}
		if time.Now().Before(action.due) {
			shown["status"] = "running"
		} else if action.failure != "" {
			shown["status"], shown["error"] = "error", object{"code": action.failure, "message": "Action failed"}
		}
		actions = append(actions, shown)
	}
	return jsonReply(http.StatusOK, object{"actions": actions})
}
