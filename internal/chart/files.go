package chart

import (
	"archive/tar"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/opwright/opwright/internal/format/limits"
)

// Helm applies this to a folder's files, and to each archive by itself.
func init() { archive.MaxDecompressedChartSize = limits.ChartBytes }

// Read is Helm's loader, with one limit for all the archives that a chart has within each other.
func Read(location string) (*helmchart.Chart, error) {
	var u unpacking
	if err := u.path(location, 0); err != nil {
		return nil, err
	}
	return loader.Load(location)
}

// unpacking measures archives and keeps nothing of them. It leaves what it cannot read for Helm to report.
type unpacking struct{ size int64 }

func (u *unpacking) path(location string, depth int) error {
	if info, err := os.Stat(location); err == nil && info.Mode().IsRegular() {
		file, err := os.Open(location)
		if err != nil {
			return err
		}
		defer file.Close()
		return u.archive(location, file, depth)
	}
	subcharts, _ := os.ReadDir(filepath.Join(location, "charts"))
	for _, subchart := range subcharts {
		if err := u.count(location, 0, depth); err != nil {
			return err
		}
		if err := u.path(filepath.Join(location, "charts", subchart.Name()), depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (u *unpacking) archive(name string, packed io.Reader, depth int) error {
	unzipped, err := gzip.NewReader(packed)
	if err != nil {
		return nil
	}
	for entries := tar.NewReader(unzipped); ; {
		header, err := entries.Next()
		if err != nil {
			return nil
		}
		if err := u.count(name, min(header.Size, limits.ChartBytes)+int64(len(header.Name)), depth); err != nil {
			return err
		}
		if strings.Contains(header.Name, "charts") && strings.Contains(header.Name, ".tgz") {
			if err := u.archive(header.Name, entries, depth+1); err != nil {
				return err
			}
		}
	}
}

func (u *unpacking) count(name string, size int64, depth int) error {
	const headerBytes = 512
	if u.size += headerBytes + max(size, 0); u.size > limits.ChartBytes {
		return fmt.Errorf("with %s it unpacks to more than %d MiB: leave out the files that its templates do not use", name, limits.ChartBytes>>20)
	}
	if depth > limits.ArchiveNesting {
		return fmt.Errorf("%s lies more than %d subcharts deep: look for a chart that contains itself", name, limits.ArchiveNesting)
	}
	return nil
}
