package cloudtest

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tideline/tideline/schemas"
)

// EC2Key is the only access key that the fake takes.
const EC2Key = "AKIDFAKE"

// EC2KeepingImage is an AMI whose root volume outlives its instance.
const EC2KeepingImage = "ami-0def"

const (
	ec2TemplateID  = "lt-0123456789abcdef0"
	ec2TargetGroup = "arn:aws:elasticloadbalancing:eu-west-1:123456789012:targetgroup/web/73e2d6bc24d8a067"
	ec2Template    = `<imageId>ami-0abc</imageId><instanceType>m7g.large</instanceType>`
	elbVersion     = "2015-12-01"
)

type ec2 struct {
	*Cloud
	byToken map[string]*Machine
}

// EC2 returns a fake of the region eu-west-1, which speaks for EC2 and for Elastic Load Balancing.
func EC2() *Cloud {
	c := &Cloud{}
	c.api = &ec2{Cloud: c, byToken: map[string]*Machine{}}
	return c
}

func (e *ec2) zones() []string { return []string{"subnet-0a", "subnet-0b", "subnet-0c"} }

func (e *ec2) block() *schemas.Provider {
	return &schemas.Provider{EC2: &schemas.EC2Provider{
		Region: "eu-west-1", LaunchTemplate: "web", Subnets: e.zones(), TargetGroups: []string{ec2TargetGroup},
	}}
}

func (e *ec2) environment(_ testing.TB, url string) []string { return AWSEnvironment(url) }

// AWSEnvironment leads the AWS SDK to an emulator, and away from the user's own account and the metadata service.
func AWSEnvironment(url string) []string {
	return []string{
		"AWS_ENDPOINT_URL=" + url, "AWS_ENDPOINT_URL_EC2=" + url, "AWS_ENDPOINT_URL_ELASTIC_LOAD_BALANCING_V2=" + url,
		"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=false", "AWS_ACCESS_KEY_ID=" + EC2Key, "AWS_SECRET_ACCESS_KEY=fake-aws-secret",
		"AWS_SESSION_TOKEN=", "AWS_PROFILE=", "AWS_DEFAULT_PROFILE=", "AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
}

// tag is an XML element of other elements.
func tag(name string, children ...string) string {
	return "<" + name + ">" + strings.Join(children, "") + "</" + name + ">"
}

func leaf(name, text string) string { return tag(name, html.EscapeString(text)) }

func xmlReply(status int, body string) Reply {
	return Reply{Status: status, ContentType: "text/xml;charset=UTF-8", Body: body}
}

func ec2Error(status int, code, message string) Reply {
	return xmlReply(status, tag("Response", tag("Errors", tag("Error", leaf("Code", code), leaf("Message", message))), leaf("RequestID", "0")))
}

func elbError(code, message string) Reply {
	return xmlReply(http.StatusBadRequest, tag("ErrorResponse", tag("Error", leaf("Type", "Sender"), leaf("Code", code), leaf("Message", message))))
}

func (e *ec2) throttled(request *http.Request) Reply {
	if strings.Contains(request.Header.Get("Authorization"), "/elasticloadbalancing/") {
		return elbError("Throttling", "Rate exceeded")
	}
	return ec2Error(http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded.")
}

func (e *ec2) answer(request *http.Request, body []byte) Reply {
	form, err := url.ParseQuery(string(body))
	action := form.Get("Action")
	ok := func(children ...string) Reply { return xmlReply(http.StatusOK, tag(action+"Response", children...)) }
	switch {
	case e.behaviour.Denied || !strings.Contains(request.Header.Get("Authorization"), "Credential="+EC2Key+"/"):
		return ec2Error(http.StatusForbidden, "UnauthorizedOperation", "You are not authorized to perform this operation. Encoded authorization failure message: Zm9v")
	case err != nil:
		return ec2Error(http.StatusBadRequest, "MalformedQueryString", err.Error())
	case form.Get("Version") == elbVersion:
		return e.balance(action, form)
	}
	switch action {
	case "DescribeLaunchTemplateVersions":
		if form.Get("LaunchTemplateName") != "web" && form.Get("LaunchTemplateId") != ec2TemplateID {
			return ec2Error(http.StatusBadRequest, "InvalidLaunchTemplateName.NotFoundException", "The specified launch template does not exist.")
		}
		if !slices.Contains([]string{"$Default", "3"}, form.Get("LaunchTemplateVersion.1")) {
			return ec2Error(http.StatusBadRequest, "InvalidLaunchTemplateId.VersionNotFound", "Could not find launch template version")
		}
		return ok(tag("launchTemplateVersionSet", tag("item", leaf("launchTemplateId", ec2TemplateID), leaf("versionNumber", "3"),
			tag("launchTemplateData", cmp.Or(e.behaviour.Template, ec2Template)))))
	case "DescribeImages":
		root := tag("item", leaf("deviceName", "/dev/xvda"), tag("ebs", leaf("deleteOnTermination", fmt.Sprint(form.Get("ImageId.1") != EC2KeepingImage))))
		return ok(tag("imagesSet", tag("item", tag("blockDeviceMapping", root))))
	case "DescribeSpotInstanceRequests":
		var items []string
		for _, m := range e.where(func(m *Machine) bool { return m.Notice }) {
			items = append(items, tag("item", leaf("instanceId", instanceID(m)), tag("status", leaf("code", "marked-for-termination"))))
		}
		return ok(tag("spotInstanceRequestSet", items...))
	case "RunInstances":
		return e.run(form, body)
	case "DescribeInstances":
		return e.describe(form)
	case "TerminateInstances":
		machine := e.known(form.Get("InstanceId.1"))
		switch {
		case machine == nil:
			return ec2Error(http.StatusBadRequest, "InvalidInstanceID.NotFound", "The instance ID does not exist")
		case machine.State == Gone:
		case form.Get("SkipOsShutdown") == "true":
			machine.State, machine.due, machine.Forced = Gone, time.Time{}, true
		case machine.State != Deleting:
			machine.move(Deleting, Gone, e.behaviour.Shutdown)
		}
		return changed(ok(tag("instancesSet", tag("item", leaf("instanceId", instanceID(machine))))))
	}
	return ec2Error(http.StatusBadRequest, "InvalidAction", "The action "+action+" is not valid for this web service.")
}

func instanceID(machine *Machine) string { return fmt.Sprintf("i-%017d", machine.ID) }

// known returns nil for an instance that is too new, as well as for one that never was.
func (e *ec2) known(id string) *Machine {
	if machine := e.byID(number(strings.TrimPrefix(id, "i-"))); machine != nil && !e.lagging(machine) {
		return machine
	}
	return nil
}

func (e *ec2) run(form url.Values, body []byte) Reply {
	launched := func(machine *Machine) Reply {
		return xmlReply(http.StatusOK, tag("RunInstancesResponse", tag("instancesSet", e.instance(machine))))
	}
	token, subnet := form.Get("ClientToken"), cmp.Or(form.Get("SubnetId"), form.Get("NetworkInterface.1.SubnetId"))
	userData, err := base64.StdEncoding.DecodeString(form.Get("UserData"))
	switch earlier := e.byToken[token]; {
	case len(token) > 64 || err != nil || len(userData) > 16<<10:
		return ec2Error(http.StatusBadRequest, "InvalidParameterValue", "The client token or the user data is not valid")
	case form.Get("LaunchTemplate.LaunchTemplateId") != ec2TemplateID:
		return ec2Error(http.StatusBadRequest, "MissingParameter", "The request must contain the parameter ImageId")
	case form.Has("SubnetId") && strings.Contains(e.behaviour.Template, "<networkInterfaceSet>"):
		return ec2Error(http.StatusBadRequest, "InvalidParameterCombination", "Network interfaces and an instance-level subnet ID may not be specified on the same request")
	case !slices.Contains(e.zones(), subnet):
		return ec2Error(http.StatusBadRequest, "InvalidSubnetID.NotFound", "The subnet ID '"+subnet+"' does not exist")
	case form.Get("DryRun") == "true":
		return ec2Error(http.StatusPreconditionFailed, "DryRunOperation", "Request would have succeeded, but DryRun flag is set.")
	case earlier != nil && earlier.Request != string(body):
		return ec2Error(http.StatusBadRequest, "IdempotentParameterMismatch", "Arguments on this idempotent request are inconsistent with arguments used in previous request(s).")
	case earlier != nil && earlier.State == Gone:
		return ec2Error(http.StatusBadRequest, "IdempotentInstanceTerminated", "The client token you have provided is associated with a terminated instance.")
	case earlier != nil:
		return launched(earlier)
	case e.overQuota():
		return ec2Error(http.StatusBadRequest, "VcpuLimitExceeded", "You have requested more vCPU capacity than your current vCPU limit allows.")
	case e.soldOut(subnet) && !e.behaviour.FailLate:
		return ec2Error(http.StatusInternalServerError, "InsufficientInstanceCapacity", "We currently do not have sufficient capacity in the Availability Zone you requested.")
	}
	tags := LaunchTags(form, "instance")
	e.byToken[token] = e.create(tags["Name"], subnet, tags, body)
	return changed(launched(e.byToken[token]))
}

// LaunchTags are the tags that a RunInstances request gives to a type of resource.
func LaunchTags(form url.Values, resource string) map[string]string {
	tags := map[string]string{}
	for i := 1; form.Has(fmt.Sprintf("TagSpecification.%d.ResourceType", i)); i++ {
		at := fmt.Sprintf("TagSpecification.%d.", i)
		for j := 1; form.Get(at+"ResourceType") == resource && form.Has(fmt.Sprintf("%sTag.%d.Key", at, j)); j++ {
			tags[form.Get(fmt.Sprintf("%sTag.%d.Key", at, j))] = form.Get(fmt.Sprintf("%sTag.%d.Value", at, j))
		}
	}
	return tags
}

var ec2States = map[State]string{
	Booting: "pending", Running: "running", Stopping: "stopping", Off: "stopped", Deleting: "shutting-down", Gone: "terminated",
}

// describe cuts its pages before it filters them, so that one may be empty and yet not the last.
func (e *ec2) describe(form url.Values) Reply {
	machines, next := pageAfter(e.where(func(m *Machine) bool { return !e.lagging(m) }),
		number(form.Get("NextToken")), e.pageSize(cmp.Or(number(form.Get("MaxResults")), 1000)))
	if id := form.Get("InstanceId.1"); id != "" {
		if form.Has("MaxResults") {
			return ec2Error(http.StatusBadRequest, "InvalidParameterCombination", "The parameter instancesSet cannot be used with the parameter maxResults")
		}
		if machines, next = []*Machine{e.known(id)}, 0; machines[0] == nil {
			return ec2Error(http.StatusBadRequest, "InvalidInstanceID.NotFound", "The instance ID '"+id+"' does not exist")
		}
	}
	for i := 1; form.Has(fmt.Sprintf("Filter.%d.Name", i)); i++ {
		name := form.Get(fmt.Sprintf("Filter.%d.Name", i))
		var values []string
		for j := 1; form.Has(fmt.Sprintf("Filter.%d.Value.%d", i, j)); j++ {
			values = append(values, form.Get(fmt.Sprintf("Filter.%d.Value.%d", i, j)))
		}
		machines = slices.DeleteFunc(machines, func(m *Machine) bool {
			return !slices.ContainsFunc(values, func(value string) bool {
				key, isTag := strings.CutPrefix(name, "tag:")
				return (isTag && m.Labels[key] == value) || (name == "instance-state-name" && ec2States[m.State] == value) ||
					(name == "client-token" && e.byToken[value] == m)
			})
		})
	}
	var reservations []string
	for _, machine := range machines {
		reservations = append(reservations, tag("item", tag("instancesSet", e.instance(machine))))
	}
	page := tag("reservationSet", reservations...)
	if next != 0 {
		page += leaf("nextToken", fmt.Sprint(next))
	}
	return xmlReply(http.StatusOK, tag("DescribeInstancesResponse", page))
}

func (e *ec2) instance(machine *Machine) string {
	var tags []string
	for _, key := range slices.Sorted(maps.Keys(machine.Labels)) {
		tags = append(tags, tag("item", leaf("key", key), leaf("value", machine.Labels[key])))
	}
	fields := []string{leaf("instanceId", instanceID(machine)), tag("instanceState", leaf("name", ec2States[machine.State])), tag("tagSet", tags...)}
	if machine.State != Gone {
		fields = append(fields, leaf("subnetId", machine.Zone), leaf("privateIpAddress", machine.address()), leaf("ipAddress", machine.publicAddress()))
	} else if machine.failed {
		const code = "Server.InsufficientInstanceCapacity"
		fields = append(fields, tag("stateReason", leaf("code", code), leaf("message", code+": Insufficient capacity to satisfy instance request")))
	}
	if strings.Contains(machine.Request, "MarketType=spot") {
		fields = append(fields, leaf("instanceLifecycle", "spot"))
	}
	return tag("item", fields...)
}

func (e *ec2) balance(action string, form url.Values) Reply {
	ok := func(children ...string) Reply {
		return xmlReply(http.StatusOK, tag(action+"Response", tag(action+"Result", children...)))
	}
	machine := e.known(form.Get("Targets.member.1.Id"))
	switch {
	case cmp.Or(form.Get("TargetGroupArn"), form.Get("TargetGroupArns.member.1")) != ec2TargetGroup:
		return elbError("TargetGroupNotFound", "One or more target groups not found")
	case action == "DescribeTargetGroups":
		return ok(tag("TargetGroups", tag("member", leaf("TargetGroupName", "web"), leaf("TargetType", "instance"))))
	case machine == nil || (action == "RegisterTargets" && machine.State != Running):
		return elbError("InvalidTarget", "The following targets are not in a running state and cannot be registered")
	case action == "RegisterTargets":
		machine.Member = true
		return changed(ok())
	case action == "DeregisterTargets":
		if machine.Member {
			machine.Member, machine.drained = false, time.Now().Add(e.behaviour.Drain)
		}
		return changed(ok())
	}
	state := "unused"
	if machine.Member {
		state = "healthy"
	} else if time.Now().Before(machine.drained) {
		state = "draining"
	}
	return ok(tag("TargetHealthDescriptions", tag("member", tag("TargetHealth", leaf("State", state)))))
}
