//go:build ignore

// This program writes requests.csv: made-up requests a second for a shop, with
// a daily cycle, quieter weekends, a mailing at 09:00 on weekdays, noise, and
// one burst that nothing foretells.
//
//	go run generate.go > requests.csv
package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

func main() {
	random := rand.New(rand.NewPCG(1, 2))
	start := time.Date(2025, time.March, 3, 0, 0, 0, 0, time.UTC)
	burst := start.Add(9*24*time.Hour + 15*time.Hour)
	fmt.Println("time,requests")
	drift := 0.0
	for at := start; !at.After(start.AddDate(0, 0, 14)); at = at.Add(5 * time.Minute) {
		hour := float64(at.Hour()) + float64(at.Minute())/60
		load := 400 + 2200*hump(hour-13, 3.5) + 1500*hump(hour-20, 1.6)
		if day := at.Weekday(); day == time.Saturday || day == time.Sunday {
			load *= 0.65
		} else {
			load += 2400 * spike(hour-9, 0.5)
		}
		load += 2800 * spike(at.Sub(burst).Hours(), 0.3)
		drift = 0.9*drift + 0.015*random.NormFloat64()
		fmt.Printf("%s,%.0f\n", at.Format(time.RFC3339), load*(1+drift+0.02*random.NormFloat64()))
	}
}

func hump(hours, width float64) float64 { return math.Exp(-hours * hours / (2 * width * width)) }

func spike(hours, fade float64) float64 {
	if hours < 0 {
		return 0
	}
	return math.Exp(-hours / fade)
}
