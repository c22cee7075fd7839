package schemas

// NewData lets the tests reach every event type.
var NewData = newData
