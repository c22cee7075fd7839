package schemas

// Live is what the collector knows of each instance right now. It is too bulky
// and too brief to log, so it is asked for on LiveSubject.
type Live struct {
	// ListeningSec is how long the collector has listened. It knows nothing of the time before.
	ListeningSec int `json:"listeningSec"`
	// Balancers is the number of balancer nodes that report.
	Balancers int `json:"balancers,omitzero"`
	// Instances are those that an agent or a balancer has reported on, by name.
	Instances map[string]LiveInstance `json:"instances"`
}

// LiveInstance is the latest news of one instance.
type LiveInstance struct {
	// Incarnation is the one that the news is about.
	Incarnation string `json:"incarnation,omitempty"`
	// Reporting says that its agent has a fresh sample, AgeSec old.
	Reporting bool `json:"reporting,omitzero"`
	AgeSec    int  `json:"ageSec,omitzero"`
	// Values are its latest values, by signal.
	Values map[string]float64 `json:"values,omitempty"`
	// Busy says that the application has work to finish, or has yet to hear of its drain.
	Busy bool `json:"busy,omitzero"`
	// Protected says that the application holds a lease against removal.
	Protected bool `json:"protected,omitzero"`
	// Up says that some balancer node sends it requests.
	Up bool `json:"up,omitzero"`
	// Connections are open to it, over all balancer nodes.
	Connections int `json:"connections,omitzero"`
}
