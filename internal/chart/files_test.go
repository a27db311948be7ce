package chart

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opwright/opwright/internal/format/limits"
	"github.com/opwright/opwright/internal/fsutil"
)

var metadata = []byte("{apiVersion: v2, name: c, version: 1.0.0}")

func pack(t *testing.T, tree fsutil.Tree) []byte {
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
	heavy, deep := pack(t, fsutil.Tree{"data": half}), pack(t, fsutil.Tree{})
	for range limits.ArchiveNesting + 1 {
		deep = pack(t, fsutil.Tree{"charts/c.tgz": deep})
	}
	for _, c := range []struct {
		why  string
		tree fsutil.Tree
		want string
	}{
		{"one large subchart fits", fsutil.Tree{"c": pack(t, fsutil.Tree{"charts/a.tgz": heavy})}, "<nil>"},
		{"archives within one add up", fsutil.Tree{"c": pack(t, fsutil.Tree{"charts/a.tgz": heavy, "charts/b.tgz": heavy})}, "more than 64 MiB"},
		{"archives in a folder add up", fsutil.Tree{"c/Chart.yaml": metadata, "c/charts/a.tgz": heavy, "c/charts/b.tgz": heavy}, "more than 64 MiB"},
		{"plain files add up", fsutil.Tree{"c/Chart.yaml": metadata, "c/a": half, "c/b": half}, fmt.Sprint(limits.ChartBytes)},
		{"an archive may contain itself", fsutil.Tree{"c": deep}, "more than 16 subcharts deep"},
		{"a path leads outside", fsutil.Tree{"c": pack(t, fsutil.Tree{"templates/../../x": nil})}, "parent directory"},
		{"a path is absolute", fsutil.Tree{"c": pack(t, fsutil.Tree{"/x": nil})}, "absolute paths"},
	} {
		folder := t.TempDir()
		if err := fsutil.Write(folder, c.tree); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(filepath.Join(folder, "c")); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %s", c.why, err, c.want)
		}
	}
}
