package charts

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opwright/opwright/internal/files"
	"github.com/opwright/opwright/internal/limits"
)

var metadata = []byte("{apiVersion: v2, name: c, version: 1.0.0}")

func pack(t *testing.T, tree files.Tree) []byte {
	var packed bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	entries := tar.NewWriter(zipped)
	tree["Chart.yaml"] = metadata
	for name, text := range tree {
		err := entries.WriteHeader(&tar.Header{Name: "c/" + name, Size: int64(len(text))})
		if _, failure := entries.Write(text); errors.Join(err, failure) != nil {
			t.Fatal(err, failure)
		}
	}
	if err := errors.Join(entries.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

func TestChartsBeyondTheLimitsAreRefused(t *testing.T) {
	half := make([]byte, limits.ChartBytes/2+1)
	heavy, deep := pack(t, files.Tree{"data": half}), pack(t, files.Tree{})
	for range limits.ArchiveNesting + 1 {
		deep = pack(t, files.Tree{"charts/c.tgz": deep})
	}
	for _, c := range []struct {
		why  string
		tree files.Tree
		want string
	}{
		{"one large subchart fits", files.Tree{"c": pack(t, files.Tree{"charts/a.tgz": heavy})}, "<nil>"},
		{"archives within one add up", files.Tree{"c": pack(t, files.Tree{"charts/a.tgz": heavy, "charts/b.tgz": heavy})}, "more than 64 MiB"},
		{"archives in a folder add up", files.Tree{"c/Chart.yaml": metadata, "c/charts/a.tgz": heavy, "c/charts/b.tgz": heavy}, "more than 64 MiB"},
		{"plain files add up", files.Tree{"c/Chart.yaml": metadata, "c/a": half, "c/b": half}, fmt.Sprint(limits.ChartBytes)},
		{"an archive may contain itself", files.Tree{"c": deep}, "more than 16 subcharts deep"},
		{"a path leads outside", files.Tree{"c": pack(t, files.Tree{"templates/../../x": nil})}, "parent directory"},
		{"a path is absolute", files.Tree{"c": pack(t, files.Tree{"/x": nil})}, "absolute paths"},
	} {
		folder := t.TempDir()
		if err := files.Write(folder, c.tree); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(filepath.Join(folder, "c")); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %s", c.why, err, c.want)
		}
	}
}
