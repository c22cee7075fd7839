package forecast

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// layout is the first byte of an encoded model. It changes with the fields of state or prediction.
const layout = 2

// MarshalText encodes the model exactly, as base64.
func (m *Model) MarshalText() ([]byte, error) {
	data, err := binary.Append([]byte{layout}, binary.LittleEndian, &m.state)
	if err == nil {
		data, err = binary.Append(data, binary.LittleEndian, m.recent)
	}
	if err != nil {
		return nil, fmt.Errorf("encode forecast: %w", err)
	}
	return base64.StdEncoding.AppendEncode(nil, data), nil
}

// UnmarshalText restores a model. On an error the model stays as it was.
func (m *Model) UnmarshalText(text []byte) error {
	restored, err := decode(text)
	if err != nil {
		return fmt.Errorf("decode forecast: %w", err)
	}
	*m = *restored
	return nil
}

func decode(text []byte) (*Model, error) {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return nil, err
	}
	if len(data) == 0 || data[0] != layout {
		return nil, errors.New("unknown layout")
	}
	m := new(Model)
	n, err := binary.Decode(data[1:], binary.LittleEndian, &m.state)
	if err != nil {
		return nil, err
	}
	if lead := m.state.Lead; lead < 0 || lead > leadFor(MaxHorizon) || m.state.History < 0 {
		return nil, errors.New("the horizon or the history is out of range")
	} else if lead > 0 {
		m.recent = make([]prediction, ringSize(lead))
	}
	rest := data[1+n:]
	if want := binary.Size(m.recent); len(rest) != want {
		return nil, fmt.Errorf("the recent forecasts take %d bytes, not %d", len(rest), want)
	}
	if _, err := binary.Decode(rest, binary.LittleEndian, m.recent); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(m.recent, func(p prediction) bool { return int(p.Band) > len(bandEdges) }) {
		return nil, errors.New("a band is out of range")
	}
	return m, nil
}
