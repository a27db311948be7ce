package app

import (
	"log/slog"
	"strings"

	"github.com/go-logr/logr"
	uberzap "go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
)

// From verbosity 8 on, client-go logs request bodies, Secrets among them.
const maxVerbosity = 7

func setUpLogging(options zap.Options) logr.Logger {
	if options.Level != nil && options.Level.Enabled(-maxVerbosity) {
		options.Level = uberzap.NewAtomicLevelAt(zapcore.Level(-maxVerbosity))
	}
	log := zap.New(zap.UseFlagOptions(&options))
	ctrllog.SetLogger(log)
	klog.SetLogger(log)
	// Helm's libraries print values in their warnings, through slog and the standard logger.
	slog.SetDefault(slog.New(slog.DiscardHandler))
	return log
}

// warningLogger logs the API server's warnings, less those about fields that a typed status prunes, which nothing relies on.
type warningLogger struct{}

// HandleWarningHeader is called for each warning.
func (warningLogger) HandleWarningHeader(code int, agent, text string) {
	if !strings.HasPrefix(text, `unknown field "status.`) {
		rest.WarningLogger{}.HandleWarningHeader(code, agent, text)
	}
}
