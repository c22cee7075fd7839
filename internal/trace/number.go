package trace

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var decimalMarks = map[string]byte{"": 0, "point": '.', "comma": ','}

var (
	errNotNumber = errors.New("is not a number")
	// errAmbiguous is for a cell that the rest of its column, or an option, has to settle.
	errAmbiguous = errors.New("can be read in two ways")
)

// blanks are what exporters write where they have no value.
var blanks = []string{"", "null", "nan", "n/a", "#n/a", "na", "none", "undefined", "-", "no data", "#div/0!", "inf", "+inf", "-inf", "∞"}

func isBlank(cell string) bool {
	if cell != "" && isDigit(cell[0]) {
		return false
	}
	return slices.Contains(blanks, strings.ToLower(cell))
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// number is a cell's value, in its unit without a prefix.
type number struct {
	value float64
	unit  string
	// mark is the decimal mark that the spelling proves, or 0.
	mark byte
}

var (
	numberPattern = regexp.MustCompile(`^([-+]?[.,]?\d(?:[\d.,'’ \x{a0}\x{202f}\x{2009}]*\d)?)\.?([eE][-+]?\d+)?[ \x{a0}\x{202f}]*([\pL%][\pL%/ ]*)?$`)
	// groupedPattern allows India's groups of two.
	groupedPattern = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(?:\D\d{2,3})*\D\d{3}$`)
	bytesPattern   = regexp.MustCompile(`^([kKMGTP])(i?)((?:B|b|bit|p|Hz|W)(?:/s|ps)?)$`)
)

// parseNumber reads a number with separators of thousands and a unit. With a
// mark of 0, the decimal mark is taken from the spelling.
func parseNumber(cell string, mark byte) (number, error) {
	if mark == '.' && isDigit(cell[len(cell)-1]) && !strings.ContainsAny(cell, "xX_") {
		if value, err := strconv.ParseFloat(cell, 64); err == nil {
			return number{value: value}, nil
		}
	}
	digits, exponent, suffix := cell, "", ""
	if strings.Trim(cell, "0123456789.,") != "" || !strings.ContainsAny(cell, "0123456789") {
		parts := numberPattern.FindStringSubmatch(cell)
		if parts == nil {
			return number{}, errNotNumber
		}
		digits, exponent, suffix = parts[1], parts[2], parts[3]
	}
	proven, ambiguous := markOf(digits)
	if mark == 0 {
		if ambiguous && exponent == "" {
			return number{}, errAmbiguous
		}
		mark = proven
	}
	whole, fraction := digits, ""
	if i := strings.IndexByte(digits, mark); i >= 0 {
		whole, fraction = digits[:i], digits[i+1:]
	}
	if strings.Trim(strings.TrimLeft(whole, "+-"), "0123456789") != "" {
		if !groupedPattern.MatchString(whole) {
			return number{}, errNotNumber
		}
		whole = strings.Map(keepSignOrDigit, whole)
	}
	value, err := strconv.ParseFloat(whole+"."+fraction+exponent, 64)
	if err != nil {
		return number{}, errNotNumber
	}
	scale, unit := parseUnit(suffix)
	return number{value * scale, unit, proven}, nil
}

func keepSignOrDigit(r rune) rune {
	if r == '-' || '0' <= r && r <= '9' {
		return r
	}
	return -1
}

// markOf is the decimal mark that digits prove, if any. They are ambiguous if
// their only point or comma may as well separate thousands, as in 1.234.
func markOf(digits string) (mark byte, ambiguous bool) {
	i := strings.LastIndexAny(digits, ".,")
	switch {
	case i < 0:
		return 0, false
	case strings.IndexByte(digits, digits[i]) < i:
		return '.' + ',' - digits[i], false
	}
	whole := strings.TrimLeft(digits[:i], "+-")
	return digits[i], len(digits)-i == 4 && whole != "" && len(whole) <= 3 && whole[0] != '0'
}

// magnitudes and durations are Grafana's spellings.
var (
	magnitudes = map[string]float64{"k": 1e3, "K": 1e3, "M": 1e6, "Mil": 1e6, "G": 1e9, "B": 1e9, "Bil": 1e9, "T": 1e12, "Tri": 1e12}
	durations  = map[string]float64{
		"ns": 1e-9, "µs": 1e-6, "us": 1e-6, "ms": 1e-3, "s": 1,
		"min": 60, "mins": 60, "hour": 3600, "hours": 3600, "day": 86400, "days": 86400,
	}
)

func parseUnit(suffix string) (scale float64, unit string) {
	switch suffix {
	case "", "B":
		return 1, suffix
	case "%":
		return 0.01, suffix
	}
	first, rest, _ := strings.Cut(suffix, " ")
	if scale, found := magnitudes[first]; found {
		return scale, rest
	}
	if scale, found := durations[suffix]; found {
		return scale, "s"
	}
	if parts := bytesPattern.FindStringSubmatch(suffix); parts != nil {
		base := 1000.0
		if parts[2] == "i" {
			base = 1024
		}
		return math.Pow(base, float64(1+strings.Index("KMGTP", strings.ToUpper(parts[1])))), parts[3]
	}
	return 1, suffix
}
