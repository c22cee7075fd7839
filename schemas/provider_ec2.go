package schemas

// EC2Provider runs instances on Amazon EC2.
type EC2Provider struct{}
