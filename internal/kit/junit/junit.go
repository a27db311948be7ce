// Package junit writes test results in the XML that CI systems read.
package junit

import (
	"encoding/xml"
	"fmt"
	"io"
	"math"
)

// Note is why a case did not pass.
type Note struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// Case is one result.
type Case struct {
	Name    string `xml:"name,attr"`
	Class   string `xml:"classname,attr"`
	Failure *Note  `xml:"failure"`
	Error   *Note  `xml:"error"`
	Skipped *Note  `xml:"skipped"`
	Output  string `xml:"system-out,omitempty"`
}

// Suite is some cases.
type Suite struct {
	Name    string  `xml:"name,attr"`
	Seconds float64 `xml:"time,attr"`
	Cases   []Case  `xml:"testcase"`
}

type counted struct {
	Suite
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

// Write prints one document.
func Write(out io.Writer, name string, suites []Suite) error {
	document := struct {
		XMLName xml.Name  `xml:"testsuites"`
		Name    string    `xml:"name,attr"`
		Suites  []counted `xml:"testsuite"`
	}{Name: name}
	for _, suite := range suites {
		suite.Seconds = math.Round(suite.Seconds*1000) / 1000
		c := counted{Suite: suite, Tests: len(suite.Cases)}
		for _, each := range suite.Cases {
			switch {
			case each.Failure != nil:
				c.Failures++
			case each.Error != nil:
				c.Errors++
			case each.Skipped != nil:
				c.Skipped++
			}
		}
		document.Suites = append(document.Suites, c)
	}
	text, err := xml.MarshalIndent(document, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(out, "%s%s\n", xml.Header, text)
	}
	return err
}
