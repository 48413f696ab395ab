package running

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
)

// An extendedFloat may be infinite, as a log-probability is once an edit of the logits rules a token out. JSON then holds it as text.
type extendedFloat float32

func (x extendedFloat) MarshalJSON() ([]byte, error) {
	if math.IsInf(float64(x), 0) {
		return json.Marshal(strconv.FormatFloat(float64(x), 'g', -1, 32))
	}
	return json.Marshal(float32(x))
}

func (x *extendedFloat) UnmarshalJSON(text []byte) error {
	value, err := strconv.ParseFloat(strings.Trim(string(text), `"`), 32)
	*x = extendedFloat(value)
	return err
}

func converted[To, From ~float32](values []From) (results []To) {
	for _, x := range values {
		results = append(results, To(x))
	}
	return results
}
