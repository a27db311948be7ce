// Chart draws the benchmark's results, one JSON object for each run on standard input, as an SVG of median ratios.
package main

import (
	"encoding/json"
	"fmt"
	"html"
	"log"
	"os"
	"slices"
)

// figures are by phase and then by name.
type figures map[string]map[string]float64

type run struct {
	Work       string
	Ours, Peer figures
}

type bar struct {
	label string
	ratio float64
}

const (
	rowHeight, labelWidth, barWidth = 22, 270, 380
	colour                          = "#2f81f7"
)

func main() {
	var runs []run
	for decoder := json.NewDecoder(os.Stdin); decoder.More(); {
		runs = append(runs, run{})
		if err := decoder.Decode(&runs[len(runs)-1]); err != nil {
			log.Fatal(err)
		}
	}
	var bars []bar
	for _, work := range [][2]string{{"web", "Helm, 200 resources"}, {"role", "Ansible, 30 resources"}} {
		for _, figure := range [][3]string{{"install", "wall_s", "install time"}, {"install", "cpu_s", "install CPU"}, {"change", "wall_s", "change time"}, {"install", "peak_mib", "memory"}} {
			bars = append(bars, bar{work[1] + ": " + figure[2], median(runs, work[0], figure[0], figure[1])})
		}
	}
	draw(bars)
}

func median(runs []run, work, phase, figure string) float64 {
	var ratios []float64
	for _, r := range runs {
		if r.Work == work {
			ratios = append(ratios, r.Peer[phase][figure]/r.Ours[phase][figure])
		}
	}
	if slices.Sort(ratios); len(ratios) == 0 {
		log.Fatalf("the input has no run of %s", work)
	}
	return ratios[(len(ratios)-1)/2]
}

func draw(bars []bar) {
	longest := 0.0
	for _, b := range bars {
		longest = max(longest, b.ratio)
	}
	fmt.Printf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">`+"\n", labelWidth+barWidth+70, (len(bars)+2)*rowHeight)
	fmt.Println(`<rect width="100%" height="100%" fill="white"/>`)
	fmt.Printf(`<text x="%d" y="18" font-weight="bold">How many times less than Operator SDK</text>`+"\n", labelWidth)
	for i, b := range bars {
		y, width := (i+2)*rowHeight, b.ratio/longest*barWidth
		fmt.Printf(`<text x="%d" y="%d" text-anchor="end">%s</text>`, labelWidth-10, y, html.EscapeString(b.label))
		fmt.Printf(`<rect x="%d" y="%d" width="%.1f" height="16" fill="%s"/>`, labelWidth, y-13, width, colour)
		fmt.Printf(`<text x="%.1f" y="%d">%.1f×</text>`+"\n", labelWidth+width+6, y, b.ratio)
	}
	fmt.Println("</svg>")
}
