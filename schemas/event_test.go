package schemas_test

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2/event"
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline/tideline/schemas"
)

var noon = time.Date(2027, 1, 4, 12, 0, 0, 250e6, time.UTC)

// fill sets every field beneath v, so that a field added later is tested too.
func fill(v reflect.Value) {
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(noon))
	case v.Type() == reflect.TypeFor[jsontext.Value]():
		v.SetBytes([]byte(`{"a":1}`))
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && field.Tag.Get("json") != "-" {
				fill(value)
			}
		}
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case v.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for _, key := range []string{"c", "a", "b"} {
			item := reflect.New(v.Type().Elem()).Elem()
			fill(item)
			v.SetMapIndex(reflect.ValueOf(key).Convert(v.Type().Key()), item)
		}
	case v.Kind() == reflect.String || v.Kind() == reflect.Interface:
		v.Set(reflect.ValueOf("é \"<x>\"\n").Convert(v.Type()))
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanFloat():
		v.SetFloat(0.1)
	default:
		v.Set(reflect.ValueOf(7).Convert(v.Type()))
	}
}

// everyEvent has an event of each type, with every field set or with none.
func everyEvent(full bool) (events []schemas.Event) {
	for _, kind := range slices.Sorted(maps.Keys(schemas.NewData)) {
		event := schemas.Event{ID: "1", Group: "web", Time: noon, Data: schemas.NewData[kind]()}
		if full {
			fill(reflect.ValueOf(event.Data).Elem())
			event.Sequence = 1 << 60
		}
		if kind == schemas.TypeResize {
			event.Data.(*schemas.Decision).TargetSize++
		}
		events = append(events, event)
	}
	return events
}

func encode(t testing.TB, event schemas.Event) []byte {
	message, err := event.Encode()
	require.NoError(t, err)
	return message
}

func TestEveryEventSurvivesTheWire(t *testing.T) {
	for _, event := range everyEvent(true) {
		message := encode(t, event)
		decoded, err := schemas.Decode(message)
		require.NoError(t, err)
		assert.Equal(t, event, decoded)
		assert.Equal(t, message, encode(t, decoded), "equal events give equal bytes")
		assert.NotContains(t, string(message), "\n", "an export has one event a line")
	}
}

// A block such as cpuUtilization: {} means its defaults, and is not the same as none.
func TestEmptyBlocksSurviveEncoding(t *testing.T) {
	var check func(reflect.Type)
	check = func(typ reflect.Type) {
		switch typ.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			check(typ.Elem())
		case reflect.Struct:
			for field := range typ.Fields() {
				if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.Type.Kind() == reflect.Pointer && name != "" && name != "-" {
					holder := reflect.New(typ)
					holder.Elem().FieldByIndex(field.Index).Set(reflect.New(field.Type.Elem()))
					data, err := jsonv2.Marshal(holder.Interface())
					require.NoError(t, err)
					assert.Contains(t, string(data), `"`+name+`":`, "an empty %s.%s is lost: tag it omitzero", typ, field.Name)
				}
				if field.IsExported() {
					check(field.Type)
				}
			}
		}
	}
	for _, event := range everyEvent(false) {
		check(reflect.TypeOf(event.Data))
	}
}

func TestTheCloudEventsSDKReadsEveryEvent(t *testing.T) {
	for _, event := range slices.Concat(everyEvent(true), everyEvent(false)) {
		var read cloudevents.Event
		require.NoError(t, json.Unmarshal(encode(t, event), &read))
		require.NoError(t, read.Validate())
		assert.Equal(t, event.Data.Type(), read.Type())
		assert.Equal(t, "web", read.Subject())
		assert.Equal(t, "/tideline/web", read.Source())
		assert.True(t, noon.Equal(read.Time()))
		data := schemas.NewData[read.Type()]()
		require.NoError(t, read.DataAs(data))
		if event.Sequence > 0 {
			assert.Equal(t, event.Data, data)
			assert.Equal(t, "1152921504606846976", read.Extensions()["sequence"])
		}
	}
}

func TestDecodeNamesWhatIsWrong(t *testing.T) {
	const head = `{"specversion":"1.0","id":"1",`
	for message, want := range map[string]string{
		``:   "not a CloudEvent in JSON",
		`[]`: "not a CloudEvent in JSON",
		`{"specversion":"0.3","id":"1","type":"tideline.hold.v1","data":{}}`: `specversion "1.0"`,
		head + `"type":"tideline.hold.v1","data":null}`:                      "an object as data",
		head + `"type":"tideline.hold.v2","data":{}}`:                        "unknown event type",
		head + `"type":"tideline.hold.v1","data":{"targetSize":"3"}}`:        "data of tideline.hold.v1",
		head + `"type":"tideline.hold.v1","data":{"targetSize":3}}`:          "has the data of tideline.resize.v1",
	} {
		_, err := schemas.Decode([]byte(message))
		assert.ErrorContains(t, err, want, message)
	}
}

func TestDecodeIgnoresFieldsOfALaterRelease(t *testing.T) {
	event, err := schemas.Decode([]byte(`{"specversion":"1.0","id":"1","new":1,"type":"tideline.resize.v1","data":{"targetSize":3,"new":[]}}`))
	require.NoError(t, err)
	assert.Equal(t, &schemas.Decision{TargetSize: 3}, event.Data)
}

func FuzzDecode(f *testing.F) {
	for _, event := range slices.Concat(everyEvent(true), everyEvent(false)) {
		f.Add(encode(f, event))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		event, err := schemas.Decode(message)
		if err != nil {
			return
		}
		event.ID, event.Group = "1", "web"
		again, err := schemas.Decode(encode(t, event))
		require.NoError(t, err)
		require.Equal(t, string(encode(t, event)), string(encode(t, again)))
	})
}

func TestTheOrderOfAttributesDoesNotMatter(t *testing.T) {
	for _, event := range everyEvent(true) {
		sorted := jsontext.Value(encode(t, event))
		require.NoError(t, sorted.Format(jsontext.ReorderRawObjects(true))) // data now comes before type
		decoded, err := schemas.Decode(sorted)
		require.NoError(t, err)
		assert.Equal(t, event, decoded)
	}
	for _, members := range []string{`"type":"tideline.window.v1","data":{"at":"x"}`, `"data":{"at":"x"},"type":"tideline.window.v1"`} {
		_, err := schemas.Decode([]byte(`{"specversion":"1.0","id":"1",` + members + `}`))
		assert.ErrorContains(t, err, "data of tideline.window.v1: ")
	}
}
