package schemas

// ProcessProvider runs each instance as a process on the actuator's host.
type ProcessProvider struct {
	// Command is the program and its arguments; no shell reads it. ${PORT} stands for the instance's port.
	Command []string `json:"command"`
	// Dir is the working directory. Default: the group file's folder.
	Dir string `json:"dir,omitempty"`
	// Env is added to the process's environment.
	Env map[string]string `json:"env,omitempty"`
	// CPUs is the share of a core that counts as 100% for one instance. Default 1.
	CPUs *float64 `json:"cpus,omitempty"`
}
