package schemas

// ExecProvider leaves creating and deleting to the user's executable.
type ExecProvider struct {
	// Command is the program and its arguments; no shell reads it.
	Command []string `json:"command"`
	// Dir is the working directory. Default: the group file's folder.
	Dir string `json:"dir,omitempty"`
}
