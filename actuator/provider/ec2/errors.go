package ec2

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"

	"github.com/tideline/tideline/actuator/provider"
	"github.com/tideline/tideline/actuator/provider/cloud"
)

var kinds = map[provider.Kind][]string{
	provider.Quota: {
		"InstanceLimitExceeded", "VcpuLimitExceeded", "MaxSpotInstanceCountExceeded", "VolumeLimitExceeded",
		"NetworkInterfaceLimitExceeded", "AddressLimitExceeded", "ResourceLimitExceeded", "TooManyTargets",
	},
	// Unsupported is the answer of a zone that does not offer the instance type.
	provider.SoldOut: {
		"InsufficientInstanceCapacity", "InsufficientHostCapacity", "InsufficientReservedInstanceCapacity", "InsufficientCapacity",
		"InsufficientVolumeCapacity", "InsufficientFreeAddressesInSubnet", "ReservationCapacityExceeded", "UnfulfillableCapacity",
		"SpotMaxPriceTooLow", "Unsupported", "InvalidSubnetID.NotFound",
	},
	provider.NoTarget: {
		"InvalidLaunchTemplateName.NotFoundException", "InvalidLaunchTemplateId.NotFound",
		"InvalidLaunchTemplateId.VersionNotFound", "TargetGroupNotFound",
	},
	provider.Invalid: {
		"AuthFailure", "UnauthorizedOperation", "AccessDenied", "SignatureDoesNotMatch", "ExpiredToken", "RequestExpired",
		"Blocked", "OptInRequired", "PendingVerification", "MissingParameter", "ValidationError", "OperationNotPermitted",
		"UnsupportedOperation", "TagPolicyViolation", "VPCIdNotSpecified",
	},
}

// lagging are the codes that a new instance gets until every part of AWS has heard of it.
var lagging = []string{"InvalidInstanceID.NotFound", "InvalidTarget"}

// launchFailures are the reasons for which an accepted launch ends at once.
var launchFailures = map[string]provider.Kind{
	"Server.InsufficientInstanceCapacity": provider.SoldOut,
	"Server.SpotInstanceTermination":      provider.SoldOut,
	"Client.VolumeLimitExceeded":          provider.Quota,
	"Client.InvalidSnapshot.NotFound":     provider.Invalid,
	"Client.InvalidKMSKey.InvalidState":   provider.Invalid,
	"Client.InternalError":                provider.Invalid,
}

func kindOf(code string) provider.Kind {
	if _, throttled := retry.DefaultThrottleErrorCodes[code]; throttled {
		return provider.RateLimit
	}
	for kind, codes := range kinds {
		if slices.Contains(codes, code) {
			return kind
		}
	}
	if strings.HasPrefix(code, "Invalid") && !slices.Contains(lagging, code) {
		return provider.Invalid
	}
	return ""
}

// failure gives an error of the SDK its kind, and keeps the part that an operator needs. Nil stays nil.
func failure(err error) error {
	operation, ok := errors.AsType[*smithy.OperationError](err)
	if !ok {
		return err
	}
	if ours, ok := errors.AsType[*provider.Error](err); ok {
		return ours
	}
	answer, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return fmt.Errorf("%s: %w", operation.OperationName, operation.Err)
	}
	// What follows is a kilobyte that only STS can read.
	message, _, _ := strings.Cut(answer.ErrorMessage(), " Encoded authorization failure message")
	return cloud.Errorf(kindOf(answer.ErrorCode()), "%s: %s (%s)", operation.OperationName, message, answer.ErrorCode())
}

// is says whether err is the SDK's, with one of the codes.
func is(err error, codes ...string) bool {
	answer, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.Contains(codes, answer.ErrorCode())
}

// signIn says plainly when there are no credentials, which the SDK reports as a failure to reach the metadata service.
type signIn struct{ aws.CredentialsProvider }

func (s signIn) Retrieve(ctx context.Context) (aws.Credentials, error) {
	credentials, err := s.CredentialsProvider.Retrieve(ctx)
	if err != nil && ctx.Err() == nil {
		err = cloud.Errorf(provider.Invalid, "no AWS credentials: give the actuator a role, a profile or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY: %w", err)
	}
	return credentials, err
}
