package schemas

// Status sums a group up.
type Status string

// The statuses. An active group may have warnings.
const (
	StatusPending  Status = "PENDING"
	StatusActive   Status = "ACTIVE"
	StatusError    Status = "ERROR"
	StatusDeleting Status = "DELETING"
)

// StatusDetail is a warning or an error that is present now.
type StatusDetail struct {
	Type    StatusType `json:"type"`
	Message string     `json:"message"`
}

// StatusType is the fixed word of a StatusDetail.
type StatusType string

// The types that GCE has.
const (
	CappedAtMax           StatusType = "CAPPED_AT_MAX_NUM_REPLICAS"
	MinEqualsMax          StatusType = "MIN_EQUALS_MAX"
	StatusModeOff         StatusType = "MODE_OFF"
	StatusOnlyScaleOut    StatusType = "MODE_ONLY_SCALE_OUT"
	StatusOnlyUp          StatusType = "MODE_ONLY_UP"
	ScheduledAboveMax     StatusType = "SCHEDULED_INSTANCES_GREATER_THAN_AUTOSCALER_MAX"
	ScheduledBelowMin     StatusType = "SCHEDULED_INSTANCES_LESS_THAN_AUTOSCALER_MIN"
	MissingCustomMetric   StatusType = "MISSING_CUSTOM_METRIC_DATA_POINTS"
	MissingLoadBalancing  StatusType = "MISSING_LOAD_BALANCING_DATA_POINTS"
	CustomMetricTooSparse StatusType = "CUSTOM_METRIC_DATA_POINTS_TOO_SPARSE"
	AllInstancesUnhealthy StatusType = "ALL_INSTANCES_UNHEALTHY"
	CustomMetricInvalid   StatusType = "CUSTOM_METRIC_INVALID"
	NotEnoughQuota        StatusType = "NOT_ENOUGH_QUOTA_AVAILABLE"
	ZoneStockout          StatusType = "ZONE_RESOURCE_STOCKOUT"
	RegionStockout        StatusType = "REGION_RESOURCE_STOCKOUT"
	TargetDoesNotExist    StatusType = "SCALING_TARGET_DOES_NOT_EXIST"
)

// The types that are Tideline's own.
const (
	MissingCPU          StatusType = "MISSING_CPU_DATA_POINTS"
	MinimumIsOne        StatusType = "CANNOT_SCALE_TO_ZERO"
	Paused              StatusType = "PAUSED"
	SizePinned          StatusType = "SIZE_PINNED"
	ProviderFailing     StatusType = "PROVIDER_ERROR"
	ProviderRateLimited StatusType = "PROVIDER_RATE_LIMITED"
	InstancesFailing    StatusType = "INSTANCES_FAILING_TO_START"
	InstancesNotServing StatusType = "INSTANCES_NOT_SERVING"
	ScaleInBlocked      StatusType = "SCALE_IN_BLOCKED"
	ForeignInstances    StatusType = "FOREIGN_INSTANCES"
	TemplatePending     StatusType = "TEMPLATE_NOT_ROLLED_OUT"
	RolloutRunning      StatusType = "ROLLOUT_IN_PROGRESS"
	RolloutFailed       StatusType = "ROLLOUT_FAILED"
	RepairsLimited      StatusType = "REPAIRS_LIMITED"
	CheckerCutOff       StatusType = "HEALTH_CHECKER_CUT_OFF"
	EventsSetAside      StatusType = "BAD_EVENTS_SET_ASIDE"
	LogUnavailable      StatusType = "LOG_NOT_WRITABLE"
	RoleVacant          StatusType = "ROLE_NOT_RUNNING"
)

// IsError says whether the type puts its group in StatusError.
func (t StatusType) IsError() bool {
	switch t {
	case CustomMetricInvalid, NotEnoughQuota, ZoneStockout, RegionStockout, TargetDoesNotExist,
		ProviderFailing, ForeignInstances, RolloutFailed, LogUnavailable, RoleVacant:
		return true
	default:
		return false
	}
}
