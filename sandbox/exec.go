package main

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
	"k8s.io/streaming/pkg/httpstream/wsstream"
)

const (
	success = `{"metadata":{},"status":"Success"}`
	// Before version 5 of the protocol a client cannot say that its input has ended, so the command ends after this time.
	inputPatience = time.Second
)

// simulateExec answers a command in a pod with success and no output.
//
// The API server first handles the request as ever, so rights, admission and the names of the pod and the container are checked.
// The stand-in takes over only where it then finds no node to connect to.
func simulateExec(server http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if info, _ := request.RequestInfoFrom(r.Context()); info == nil || info.Resource != "pods" || info.Subresource != "exec" {
			server.ServeHTTP(w, r)
			return
		}
		reply := httptest.NewRecorder()
		server.ServeHTTP(reply, r)
		switch {
		case !strings.Contains(reply.Body.String(), "does not have a host assigned"):
			maps.Copy(w.Header(), reply.Header())
			w.WriteHeader(reply.Code)
			_, _ = reply.Body.WriteTo(w)
		case wsstream.IsWebSocketRequest(r):
			execOverWebSocket(w, r)
		default:
			execOverSPDY(w, r)
		}
	})
}

func asksFor(r *http.Request, option string) bool {
	asks, _ := strconv.ParseBool(r.URL.Query().Get(option))
	return asks
}

// Programs print nothing here, and a pipeline that counts their lines gives 0.
var counts = regexp.MustCompile(`\|\s*wc -[lcw]\s*$`)

func outputOf(r *http.Request) string {
	if counts.MatchString(strings.Join(r.URL.Query()["command"], " ")) {
		return "0\n"
	}
	return ""
}

func discard(input io.Reader) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = io.Copy(io.Discard, input)
	}()
	select {
	case <-ended:
	case <-time.After(inputPatience):
	}
}

func execOverWebSocket(w http.ResponseWriter, r *http.Request) {
	// These are the input, the two outputs, the status and the terminal's size.
	protocol := wsstream.ChannelProtocolConfig{Binary: true, Channels: []wsstream.ChannelType{
		wsstream.ReadChannel, wsstream.WriteChannel, wsstream.WriteChannel, wsstream.WriteChannel, wsstream.IgnoreChannel,
	}}
	connection := wsstream.NewConn(map[string]wsstream.ChannelProtocolConfig{
		remotecommand.StreamProtocolV4Name: protocol, remotecommand.StreamProtocolV5Name: protocol,
	})
	_, channels, err := connection.Open(w, r)
	if err != nil {
		return
	}
	defer connection.Close()
	if asksFor(r, "stdin") {
		discard(channels[remotecommand.StreamStdIn])
	}
	if output := outputOf(r); output != "" {
		_, _ = io.WriteString(channels[remotecommand.StreamStdOut], output)
	}
	_, _ = io.WriteString(channels[remotecommand.StreamErr], success)
}

func execOverSPDY(w http.ResponseWriter, r *http.Request) {
	if _, err := httpstream.Handshake(r, w, []string{remotecommand.StreamProtocolV4Name}); err != nil {
		return
	}
	// The client opens a stream for the status, and one for each of these.
	count := 1
	for _, option := range []string{"stdin", "stdout", "stderr", "tty"} {
		if asksFor(r, option) {
			count++
		}
	}
	opened := make(chan httpstream.Stream, count)
	connection := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
		go func() {
			<-replied
			opened <- stream
		}()
		return nil
	})
	if connection == nil {
		return
	}
	defer connection.Close()
	streams := map[string]httpstream.Stream{}
	for range count {
		select {
		case stream := <-opened:
			streams[stream.Headers().Get(corev1.StreamType)] = stream
		case <-time.After(remotecommand.DefaultStreamCreationTimeout):
			return
		}
	}
	if input := streams[corev1.StreamTypeStdin]; input != nil {
		discard(input)
	}
	if output := streams[corev1.StreamTypeStdout]; output != nil {
		_, _ = io.WriteString(output, outputOf(r))
	}
	if status := streams[corev1.StreamTypeError]; status != nil {
		_, _ = io.WriteString(status, success)
	}
}
