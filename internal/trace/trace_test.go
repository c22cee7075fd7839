package trace

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

var march = time.Date(2025, 3, 14, 15, 0, 0, 0, time.UTC)

func read(t *testing.T, text string, options Options) *Trace {
	t.Helper()
	trace, err := Read(strings.NewReader(text), options)
	require.NoError(t, err)
	return trace
}

func loads(trace *Trace) (all []float64) {
	for _, p := range trace.Points {
		all = append(all, p.Load)
	}
	return all
}

func berlin(t *testing.T) *time.Location {
	zone, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	return zone
}

func TestExportsOfOneTraceReadAlike(t *testing.T) {
	const a, b = "2025-03-14 15:00:00", "2025-03-14 15:01:00"
	clean := "time,load\n" + a + ",1234.5\n" + b + ",7\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean":           clean,
		"BOM and CRLF":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16 and tabs": utf16,
		"no header":       a + ",1234.5\n" + b + ",7",
		"for Excel":       "sep=;\n\"Time\";\"web\"\n" + a + ";1.234,5\n" + b + ";7\n",
		"titles":          "Load, by minute\nExported,2025-04-01\n,\n\n" + clean + ",\nTotal,1241.5\nPage 1 of 1\n",
		"commas in both":  "Time;load\n3/14/2025, 3:00:00 pm;1234,5\n3/14/2025, 3:01:00 pm;7,0\n",
		"quoted":          "Time,Value\n\"" + a + "\", \"1,234.5\"\n" + b + ", 7 \n",
		"spaces":          "Zeit;Last\n" + a + ";1\u202f234,5\n" + b + ";7\n",
		"units":           "Time,Value\n" + a + ",1.2345K req/s\n" + b + ",7 req/s\n",
		"load first":      "load|time\n1234.5|" + a + "\n7|" + b + "\n",
		"pandas index":    ",time,load\n0," + a + ",1234.5\n1," + b + ",7\n",
		"label column":    "time,host,load,remark\n" + a + ",web,1234.5,\n" + b + ",web,7,\n",
		"date and clock":  "Date,Time,load\n3/14/2025,3:00 PM,1234.5\n3/14/2025,3:01 PM,7\n",
		"newest first":    "time,load\n" + b + ",7\n" + a + ",1234.5\n" + b + ",7\n",
		"late start":      "time,load\n2025-03-14 14:59:00,\n" + a + ",1234.5\n" + b + ",7\n2025-03-14 15:02:00,null\n",
		"Prometheus":      `{"status":"success","data":{"resultType":"matrix","result":[{"metric":{},"values":[[1741964400,"1234.5"],[1741964430,"NaN"],[1741964460,"7"]]}]}}`,
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, []Point{{march.UnixMilli(), 1234.5}, {march.UnixMilli() + 60_000, 7}}, read(t, text, Options{}).Points)
		})
	}
}

func TestSpellingsOfATime(t *testing.T) {
	for _, spelling := range []string{
		"1741964400", "1741964400.000", "1741964400000", "1741964400000000000", "1.741964400E+09", "45730.625",
		"2025-03-14T15:00:00Z", "2025-03-14T16:00:00.000+01:00", "2025-03-14T15:00:00", "2025-03-14t15:00z", "2025-03-14 10:00:00-05",
		"2025-03-14 16:00:00 +0100 CET", "2025-03-14 15:00:00 UTC", "2025/03/14 15:00", "20250314150000", "20250314T150000Z",
		"14.03.2025 15:00", "14.3.25 15:00:00", "14/03/2025, 15:00:00", "3/14/25 3:00 pm", "03-14-2025 3:00:00PM", "14-Mar-25 15:00",
		"Mar 14, 2025 @ 15:00:00.000", "March 14th, 2025 at 3:00\u202fPM", "Fri, 14 Mar 2025 15:00:00 GMT", "Fri Mar 14 2025 16:00:00 GMT+0100 (Central European Standard Time)", "14/Mar/2025:16:00:00 +0100",
	} {
		t.Run(spelling, func(t *testing.T) {
			trace := read(t, "time;load\n"+spelling+";1\n2025-03-15T00:00:00Z;2\n", Options{})
			assert.Equal(t, march, trace.Start())
		})
	}
}

func TestSpellingsOfANumber(t *testing.T) {
	for spelling, want := range map[string]float64{
		"0,125": 0.125, ".5": 0.5, "1e3": 1000, "1,5E+03": 1500, "1,234,567": 1234567, "1.234.567": 1234567, "12,34,567.5": 1234567.5, "1'234": 1234,
		"1234,567": 1234.567, "45%": 0.45, "2.5 Mil": 2.5e6, "1.5B req/s": 1.5e9, "512 B": 512, "1.5 KiB": 1536, "3 Mb/s": 3e6, "250 ms": 0.25, "+4": 4,
	} {
		trace := read(t, "time;load\n1741964400;"+spelling+"\n1741964460;0\n", Options{})
		assert.InDelta(t, want, trace.Points[0].Load, 1e-9, spelling)
	}
}

func TestALaterRowSettlesAnAmbiguousOne(t *testing.T) {
	trace := read(t, "time;load\n12/03/2025 15:00;1.250\n13/03/2025 15:00;2,5\n", Options{})
	assert.Equal(t, march.Add(-2*day), trace.Start())
	assert.Equal(t, []float64{1250, 2.5}, loads(trace))
}

func TestAmbiguityNamesTheOptionThatSettlesIt(t *testing.T) {
	const matrix = `{"data":{"resultType":"matrix","result":[{"metric":{"job":"a"},"values":[[1741964400,"1"],[1741964460,"2"]]},{"metric":{"job":"b"},"values":[[1741964460,"4"]]}]}}`
	for _, c := range []struct {
		flag, text string
		options    Options
		want       []float64
	}{
		{"--date-order", "t,v\n01/02/2025,1\n02/01/2025,2\n", Options{DateOrder: "dmy"}, []float64{2, 1}},
		{"--decimal", "t;v\n1741964400;1,250\n1741964460;900\n", Options{Decimal: "point"}, []float64{1250, 900}},
		{"--decimal", "t\tv\n1741964400\t1.250\n1741964460\t900\n", Options{Decimal: "comma"}, []float64{1250, 900}},
		{"--column", "t,a,B\n1741964400,1,2\n1741964460,3,4\n", Options{Columns: []string{"b"}}, []float64{2, 4}},
		{"--sum", "t,a,b\n1741964400,1,\n1741964460,3,4\n", Options{Sum: true}, []float64{1, 7}},
		{"--time-column", "from,to,v\n2025-03-14,2025-03-16,1\n2025-03-15,2025-03-15,2\n", Options{TimeColumn: "to"}, []float64{2, 1}},
		{"--repeats", "t,host,v\n1741964400,a,1\n1741964400,b,2\n1741964460,a,3\n1741964460,b,3\n", Options{Repeats: "sum"}, []float64{3, 6}},
		{"--time-zone", "t,v\n2025-03-14 16:00 CET,1\n2025-03-14 16:01 CET,2\n", Options{Zone: berlin(t)}, []float64{1, 2}},
		{"--sum", matrix, Options{Sum: true}, []float64{1, 6}},
		{"--column", matrix, Options{Columns: []string{`job="a"`}}, []float64{1, 2}},
	} {
		_, err := Read(strings.NewReader(c.text), Options{})
		assert.ErrorContains(t, err, c.flag)
		assert.Equal(t, c.want, loads(read(t, c.text, c.options)), c.flag)
	}
}

func TestALargeLoadIsNotTakenForTheTime(t *testing.T) {
	trace := read(t, "3562279127,2025-03-14T15:00:00Z\n3710215571,2025-03-14T15:05:00Z\n", Options{})
	assert.Equal(t, []float64{3562279127, 3710215571}, loads(trace))
}

func TestBadInputNamesItsCause(t *testing.T) {
	for text, want := range map[string]string{
		" \n":                "is empty",
		"PK\x03\x04\x00\x00": "not text",
		"t,v\n0,1\n60,2\n":   "has a time and a load",
		"t,v\n2025-03-14-15,1\n2025-03-14-16,2\n":                         "has a time and a load",
		"time,v\n1741964400,\n1741964460,\n":                              "no row has a load in column `v`",
		"t,v\n1741964400,1\n":                                             "has 1 point",
		"t,v\n1741964400,1\n17419644x,2\n":                                `line 3: "17419644x" is not a date`,
		"t,v\n1741964400,1\n1741964460,x\n":                               `line 3: "x" is not a number`,
		"t,v\n1741964400,1\n1741964460,-2\n":                              "line 3: a load of -2",
		"t,v\n1741964400,1,5\n1741964460,2,5\n":                           "needs quotes",
		"t,v\n1741964400,1 req/s\n1741964460,2 req/m\n":                   "not in the unit of line 2",
		"t,v\n1.74196E+12,1\n1.74197E+12,2\n":                             "lost its last digits",
		"t,v\n13/01/2025,1\n01/14/2025,2\n":                               "line 3",
		"t,v\n2020-01-01,1\n2025-01-01,2\n":                               "at most 400 days",
		`{"status":"error","error":"too many points"}`:                    "too many points",
		`{"status":"success","data":{"resultType":"vector","result":[]}}`: "query_range",
		strings.Repeat("\n", MaxRows+1) + "x":                             "at most 12000000",
	} {
		_, err := Read(strings.NewReader(text), Options{})
		assert.ErrorContains(t, err, want)
	}
}

func TestTheHourThatClocksRepeatKeepsItsOrder(t *testing.T) {
	zone, night := berlin(t), time.Date(2025, 10, 25, 22, 0, 0, 0, time.UTC)
	for _, step := range []time.Duration{time.Minute, 30 * time.Minute, time.Hour, -10 * time.Minute} {
		text, count := "time,load\n", int(6*time.Hour/step.Abs())
		for i := range count {
			at := night.Add(3*time.Hour + time.Duration(i-count/2)*step)
			text += fmt.Sprintf("%s,%d\n", at.In(zone).Format(time.DateTime), at.Unix())
		}
		trace := read(t, text, Options{Zone: zone})
		require.Len(t, trace.Points, count)
		for _, p := range trace.Points {
			require.EqualValues(t, p.Load, p.Time().Unix(), step)
		}
	}
}

func TestGapsAreNamedBridgedAndLeftOutOfMeans(t *testing.T) {
	trace := read(t, "t,v\n1741964400,0\n1741964460,60\n1741964520,60\n1741965120,0\n1741965180,0\n", Options{})
	assert.Equal(t, []string{"1 gap in the data, the longest of 10m0s from 2025-03-14T15:02:00Z"}, trace.Notes)
	assert.InDelta(t, 30, trace.Cursor().At(march.Add(7*time.Minute).UnixMilli()), 1e-9)
	assert.Equal(t, []float64{29.5, 60, -1}, trace.Means(march, time.Minute, 3))
}

func FuzzRead(f *testing.F) {
	f.Add("sep=;\nTitle\nTime;a\n14.03.2025 15:00;1.234,5 K\n14.03.2025 15:01;7\n", false)
	f.Add("Date,Time,a,b\n3/14/25,3:00 PM,\"1,234\",\n3/15/25,3:00 PM,1e3,2\n", true)
	f.Add(`{"data":{"resultType":"matrix","result":[{"values":[[1741964400,"1"],[1741964460,"2"]]}]}}`, true)
	f.Fuzz(func(t *testing.T, text string, sum bool) {
		trace, err := Read(strings.NewReader(text), Options{Sum: sum})
		if err != nil {
			return
		}
		require.LessOrEqual(t, trace.Span(), MaxSpan)
		for i, p := range trace.Points {
			require.True(t, p.Load >= 0 && (i == 0 || p.UnixMilli > trace.Points[i-1].UnixMilli))
		}
	})
}

func BenchmarkReadThirtyDaysOfSeconds(b *testing.B) {
	for name, row := range map[string]func(io.Writer, time.Time, int){
		"plain": func(w io.Writer, at time.Time, i int) { fmt.Fprintf(w, "%s,%d.125\n", at.Format(time.RFC3339), i%977) },
		"epoch": func(w io.Writer, at time.Time, i int) { fmt.Fprintf(w, "%d,%d\n", at.UnixMilli(), i%977) },
		"untidy": func(w io.Writer, at time.Time, i int) {
			fmt.Fprintf(w, "%s;%d\n", at.Format("Mon Jan 2, 2006 @ 15:04:05 MST"), i%977)
		},
		"formatted": func(w io.Writer, at time.Time, i int) {
			fmt.Fprintf(w, "%s;%d,5K req/s\n", at.Format("1/2/2006, 3:04:05 pm"), i%977)
		},
	} {
		b.Run(name, func(b *testing.B) {
			var text bytes.Buffer
			for i := range 30 * 86400 {
				row(&text, march.Add(time.Duration(i)*time.Second), i)
			}
			for b.Loop() {
				_, err := Read(bytes.NewReader(text.Bytes()), Options{})
				require.NoError(b, err)
			}
		})
	}
}
