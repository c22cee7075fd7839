package hetzner

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloud"
)

var kinds = map[hcloud.ErrorCode]provider.Kind{
	hcloud.ErrorCodeResourceLimitExceeded: provider.Quota,

	hcloud.ErrorCodeResourceUnavailable: provider.SoldOut,
	hcloud.ErrorCodePlacementError:      provider.SoldOut,
	hcloud.ErrorCodeNoSubnetAvailable:   provider.SoldOut,

	hcloud.ErrorCodeUnauthorized:                     provider.Invalid,
	hcloud.ErrorCodeForbidden:                        provider.Invalid,
	"token_readonly":                                 provider.Invalid,
	hcloud.ErrorCodeInvalidInput:                     provider.Invalid,
	hcloud.ErrorCodeInvalidServerType:                provider.Invalid,
	hcloud.ErrorCodeNetworksOverlap:                  provider.Invalid,
	hcloud.ErrorCodeServerNotAttachedToNetwork:       provider.Invalid,
	hcloud.ErrorCodeLoadBalancerNotAttachedToNetwork: provider.Invalid,
}

// failure says what was being done, and gives an error of the API or of an action its kind. Nil stays nil.
func failure(doing string, err error) error {
	if err == nil {
		return nil
	}
	if ours, ok := errors.AsType[*provider.Error](err); ok {
		return fmt.Errorf("%s: %w", doing, ours) // without the URL that net/http adds
	}
	var code hcloud.ErrorCode
	var detail strings.Builder
	if failed, ok := errors.AsType[hcloud.ActionError](err); ok {
		code = hcloud.ErrorCode(failed.Code)
	}
	if refusal, ok := errors.AsType[hcloud.Error](err); ok {
		code = refusal.Code
		invalid, _ := refusal.Details.(hcloud.ErrorDetailsInvalidInput)
		for _, field := range invalid.Fields {
			fmt.Fprintf(&detail, "; %s: %s", field.Name, strings.Join(field.Messages, ", "))
		}
	}
	return cloud.Errorf(kinds[code], "%s: %w%s", doing, err, detail.String())
}
