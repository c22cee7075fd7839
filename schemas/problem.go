package schemas

// Problem is one thing wrong with a group file. A provider block reports its
// own with a method Problems() []Problem.
type Problem struct {
	// Path leads from the block that was checked to the field, such as "hosts[1].uri".
	Path string `json:"path"`
	// Message gives the value and what is allowed.
	Message string `json:"message"`
}
