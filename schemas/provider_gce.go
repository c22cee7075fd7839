package schemas

// GCEProvider runs instances on Google Compute Engine.
type GCEProvider struct{}
